#include "merge/tools/hlo/module_catalog.h"

#include <inttypes.h>

#include "common/file.h"
#include "common/log.h"
#include "common/mapping.h"
#include "common/text.h"
#include "merge/hlo/identity.h"
#include "merge/trace/stats.h"

typedef struct {
    Arena *arena;
    Catalog *catalog;
    GHashTable *namesakes; /* from a bare name to a GPtrArray of its entries, oldest first */
} Loader;

static const Input *first_input(const CatalogEntry *entry)
{
    return entry->inputs->pdata[0];
}

static void free_entry(void *entry)
{
    g_ptr_array_unref(((CatalogEntry *)entry)->inputs);
}

/* `wanted` has the bare name, the id and bytes that are only borrowed. */
static CatalogEntry *find_or_add(Loader *loader, CatalogEntry wanted, const Input *input)
{
    GPtrArray *namesakes = g_hash_table_lookup(loader->namesakes, wanted.bare_name);
    if (!namesakes)
        g_hash_table_insert(loader->namesakes, wanted.bare_name, namesakes = g_ptr_array_new());
    wanted.fingerprint = hlo_proto_fingerprint(wanted.proto);
    bool name_is_taken = false;
    for (size_t i = 0; i < namesakes->len; i++) {
        CatalogEntry *entry = namesakes->pdata[i];
        if (entry->program_id == wanted.program_id && entry->fingerprint == wanted.fingerprint)
            return entry;
        name_is_taken |= entry->program_id == wanted.program_id;
    }
    size_t size = wire_size(wanted.proto);
    wanted.proto = wire_over(arena_copy(loader->arena, wanted.proto.at, size), size);
    wanted.name =
        arena_printf(loader->arena, "%s(%" PRIu64 ")%s%s", wanted.bare_name, wanted.program_id,
                     name_is_taken ? "@" : "", name_is_taken ? input->name : "");
    wanted.inputs = g_ptr_array_new();
    CatalogEntry *entry = arena_copy(loader->arena, &wanted, sizeof wanted);
    g_ptr_array_add(namesakes, entry);
    g_ptr_array_add(loader->catalog->entries, entry);
    return entry;
}

static void add_module(Loader *loader, const Input *input, const TraceModule *module)
{
    Wire name = hlo_proto_name(module->proto);
    if (!wire_size(name) || wire_size(name) > HLO_MAX_NAME)
        name = wire_over(module->label, MIN(strcspn(module->label, "("), HLO_MAX_NAME));
    CatalogEntry wanted = {.bare_name = text_from_wire(loader->arena, name),
                           .program_id = module->program_id,
                           .proto = module->proto};
    GPtrArray *inputs = find_or_add(loader, wanted, input)->inputs;
    if (!inputs->len || inputs->pdata[inputs->len - 1] != input)
        g_ptr_array_add(inputs, (Input *)input);
}

static void add_saved_module(Loader *loader, ToolCall *call, const Input *input)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) contents = mapping_open(input->trace_path, &error);
    if (!contents) {
        inputs_mark_absent(call->inputs, input->name, error->message);
        return;
    }
    const char *id = strrchr(input->name, '(');
    Wire proto = wire_over(g_bytes_get_data(contents, NULL), g_bytes_get_size(contents));
    TraceModule module = {id ? g_ascii_strtoull(id + 1, NULL, 10) : hlo_proto_id(proto),
                          input->name, proto};
    add_module(loader, input, &module);
    loader->catalog->has_saved_modules = true;
}

/* Whether that trace has, under the entry's bare name, a program that the first trace has too. */
static bool shares_a_program(GPtrArray *namesakes, const Input *input)
{
    const Input *first = first_input(namesakes->pdata[0]);
    for (size_t i = 0; i < namesakes->len && first_input(namesakes->pdata[i]) == first; i++) {
        for (size_t k = 0; k < namesakes->len; k++) {
            const CatalogEntry *known = namesakes->pdata[i], *other = namesakes->pdata[k];
            if (other->fingerprint == known->fingerprint &&
                g_ptr_array_find(other->inputs, input, NULL))
                return true;
        }
    }
    return false;
}

/* A host may well compile a function for more shapes than the others do, so a different program
 * under another id counts only if the hosts have none in common. */
static void check_entry(Loader *loader, const CatalogEntry *entry)
{
    GPtrArray *namesakes = g_hash_table_lookup(loader->namesakes, entry->bare_name);
    const CatalogEntry *rival = namesakes->pdata[0];
    size_t same_id = 0;
    while (((CatalogEntry *)namesakes->pdata[same_id])->program_id != entry->program_id)
        same_id++;
    if (namesakes->pdata[same_id] != entry)
        rival = namesakes->pdata[same_id];
    else if (first_input(entry) == first_input(rival) || loader->catalog->has_saved_modules ||
             shares_a_program(namesakes, first_input(entry)))
        return;
    char *warning = arena_printf(loader->arena,
                                 "hosts run different programs named %s: %s has %s, and %s has %s; "
                                 "compare their graph_viewer text",
                                 entry->bare_name, first_input(rival)->name, rival->name,
                                 first_input(entry)->name, entry->name);
    log_warning("%s", warning);
    g_ptr_array_add(loader->catalog->warnings, warning);
}

static int compare_names(const void *a, const void *b)
{
    return text_compare_natural((*(CatalogEntry *const *)a)->name,
                                (*(CatalogEntry *const *)b)->name);
}

Catalog *catalog_load(ToolCall *call, GError **error)
{
    g_autoptr(Catalog) catalog = g_new0(Catalog, 1);
    catalog->entries = g_ptr_array_new_with_free_func(free_entry);
    catalog->warnings = g_ptr_array_new();
    g_autoptr(GHashTable) namesakes =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    Loader loader = {call->arena, catalog, namesakes};
    const Input *readable = NULL;
    VEC_EACH(input, &call->inputs->items) {
        if (input->trace_path && g_str_has_suffix(input->trace_path, HLO_PROTO_SUFFIX)) {
            add_saved_module(&loader, call, input);
            continue;
        }
        g_autoptr(Trace) trace = tool_open_trace(call, input);
        readable = trace ? input : readable;
        for (size_t i = 0; trace && i < trace->modules.count; i++)
            add_module(&loader, input, &trace->modules.at[i]);
    }
    if (!catalog->entries->len) {
        if (readable)
            fail(error, "%s%s no HLO. " HOW_TO_RECORD_HLO,
                 call->inputs->items.count > 1 ? "the traces" : readable->name,
                 call->inputs->items.count > 1 ? " hold" : " holds");
        else
            fail(error, "none of the raw traces could be read");
        return NULL;
    }
    g_ptr_array_sort(catalog->entries, compare_names);
    for (size_t i = 0; i < catalog->entries->len; i++)
        check_entry(&loader, catalog->entries->pdata[i]);
    return g_steal_pointer(&catalog);
}

void catalog_free(Catalog *catalog)
{
    if (!catalog)
        return;
    g_ptr_array_unref(catalog->entries);
    g_ptr_array_unref(catalog->warnings);
    g_free(catalog);
}

static bool is_short_for(const char *name, const CatalogEntry *entry)
{
    g_autofree char *id = g_strdup_printf("%" PRIu64, entry->program_id);
    return g_str_equal(name, entry->bare_name) || g_str_equal(name, id);
}

static char *list_names(const GPtrArray *entries)
{
    GString *list = g_string_new("");
    for (size_t i = 0; i < entries->len; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               ((CatalogEntry *)entries->pdata[i])->name);
    return g_string_free(list, FALSE);
}

/* Leaves the entries that have the instruction, unless none has. */
static void keep_those_with(GPtrArray **entries, const char *instruction)
{
    g_autoptr(GPtrArray) having = g_ptr_array_new();
    for (size_t i = 0; i < (*entries)->len; i++) {
        g_autoptr(HloModule) module = catalog_read((*entries)->pdata[i], NULL);
        if (module && hlo_find(module, instruction))
            g_ptr_array_add(having, (*entries)->pdata[i]);
    }
    if (having->len) {
        g_ptr_array_unref(*entries);
        *entries = g_steal_pointer(&having);
    }
}

const CatalogEntry *catalog_choose(const Catalog *catalog, const ToolCall *call, GError **error)
{
    const char *name = tool_option(call, "module_name");
    g_autoptr(GPtrArray) matches = g_ptr_array_new();
    for (size_t i = 0; i < catalog->entries->len; i++) {
        CatalogEntry *entry = catalog->entries->pdata[i];
        if (name && g_str_equal(name, entry->name))
            return entry;
        if (!name || is_short_for(name, entry))
            g_ptr_array_add(matches, entry);
    }
    const char *instruction = tool_option(call, "node_name");
    if (matches->len > 1 && instruction)
        keep_those_with(&matches, instruction);
    if (matches->len == 1)
        return matches->pdata[0];
    g_autofree char *choices = list_names(matches->len ? matches : catalog->entries);
    if (matches->len)
        fail_usage(error, "choose a module with --option 'module_name=NAME': %s", choices);
    else
        fail_usage(error, "there is no module '%s'; the choices are %s", name, choices);
    return NULL;
}

HloModule *catalog_read(const CatalogEntry *entry, GError **error)
{
    g_autoptr(GError) cause = NULL;
    HloModule *module = hlo_module_read(entry->proto, HLO_WHOLE, &cause);
    if (!module)
        fail(error, "module %s in %s cannot be read: %s; capture it again", entry->name,
             first_input(entry)->name, cause->message);
    return module;
}
