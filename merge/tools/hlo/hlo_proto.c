#include <inttypes.h>

#include "common/file.h"
#include "merge/tools/hlo/module_catalog.h"
#include "proto/message.h"
#include "proto/podprof/hlo_modules.pb-c.h"

enum { MAX_STEM_BYTES = 200 };

/* XProf's name for the file, unless the module's name is no safe file name. Then a hash keeps
 * the altered names apart. */
static char *file_name(Arena *arena, const char *module)
{
    g_autofree char *cut = g_strndup(module, MAX_STEM_BYTES);
    g_autofree char *stem = g_utf8_make_valid(cut, -1);
    for (char *c = stem; *c; c++)
        if (*c == '/' || g_ascii_iscntrl(*c))
            *c = '_';
    if (g_str_equal(stem, module))
        return arena_printf(arena, "%s" HLO_PROTO_SUFFIX, stem);
    g_autoptr(GBytes) name = g_bytes_new_static(module, strlen(module));
    return arena_printf(arena, "%s-%016" PRIx64 HLO_PROTO_SUFFIX, stem, file_checksum(name));
}

static bool add_module(ToolCall *call, Podprof__HloModuleList *list, const CatalogEntry *entry,
                       GError **error)
{
    g_autoptr(GError) damage = NULL;
    g_autoptr(HloModule) module = catalog_read(entry, &damage);
    if (!module) {
        inputs_mark_absent(call->inputs, entry->name, damage->message);
        return true;
    }
    Podprof__HloModuleInfo *info =
        MESSAGE_ADD(call->arena, list, modules, podprof__hlo_module_info);
    info->name = entry->name;
    info->program_id = entry->program_id;
    info->size_bytes = wire_size(entry->proto);
    info->instruction_count = module->instructions.count;
    for (size_t i = 0; i < entry->inputs->len; i++)
        MESSAGE_APPEND(call->arena, info, traces, ((const Input *)entry->inputs->pdata[i])->name);
    if (!call->out_dir)
        return true;
    info->file = file_name(call->arena, entry->name);
    g_autofree char *path = g_build_filename(call->out_dir, info->file, NULL);
    return inputs_check_output(call->inputs, path, error) &&
           file_make_directory(call->out_dir, error) &&
           file_write_bytes(path, entry->proto.at, info->size_bytes, error);
}

static bool run(ToolCall *call, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_load(call, error);
    if (!catalog)
        return false;
    Podprof__HloModuleList *list = MESSAGE_NEW(call->arena, podprof__hlo_module_list);
    list->warnings = (char **)catalog->warnings->pdata;
    list->n_warnings = catalog->warnings->len;
    for (size_t i = 0; i < catalog->entries->len; i++)
        if (!add_module(call, list, catalog->entries->pdata[i], error))
            return false;
    return list->n_modules ? tool_print(call, list)
                           : fail(error, "none of the modules can be read");
}

const Tool hlo_proto_tool = {
    .name = "hlo_proto",
    .summary = "List the compiled XLA programs, and with --out save them",
    .run = run,
};
