#include <inttypes.h>

#include "common/log.h"
#include "merge/hlo/memory_view.h"
#include "merge/tools/hlo/module_catalog.h"

/* Memory that the replay misses is mentioned from this share of the peak. */
#define NOTABLE_SHARE 0.01

static int compare_spaces(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static bool check_space(const CatalogEntry *entry, const HloAssignment *assignment, int64_t space,
                        GError **error)
{
    size_t count = assignment->allocation_count;
    g_autofree int64_t *spaces = g_new(int64_t, count);
    for (size_t i = 0; i < count; i++)
        if ((spaces[i] = assignment->allocations[i].space) == space)
            return true;
    SORT(spaces, count, compare_spaces);
    g_autoptr(GString) used = g_string_new(count ? "" : "none");
    for (size_t i = 0; i < count; i++)
        if (!i || spaces[i] != spaces[i - 1])
            g_string_append_printf(used, "%s%" PRId64, i ? ", " : "", spaces[i]);
    return fail_usage(error, "module %s has nothing in memory space %" PRId64 "; it uses %s",
                      entry->name, space, used->str);
}

static bool run(ToolCall *call, GError **error)
{
    const char *option = tool_option(call, "memory_space");
    gint64 space = HLO_MAIN_MEMORY;
    if (option && !g_ascii_string_to_signed(option, 10, 0, INT32_MAX, &space, NULL))
        return fail_usage(error, "memory_space is a number, such as 0 for HBM, not '%s'", option);
    g_autoptr(Catalog) catalog = catalog_load(call, error);
    const CatalogEntry *entry = catalog ? catalog_choose(catalog, call, error) : NULL;
    g_autoptr(HloModule) module = entry ? catalog_read(entry, error) : NULL;
    if (!module)
        return false;

    HloMemory memory;
    g_autoptr(GError) cause = NULL;
    if (!hlo_memory_replay(module, space, &memory, &cause))
        return fail(error,
                    "the memory of module %s cannot be replayed: %s; graph_viewer still "
                    "shows its shapes",
                    entry->name, cause->message);
    const Xprof__PreprocessResult *view = hlo_memory_view(module, &memory, space);
    if (option && !view->max_scoped_vmem_allocation_mib &&
        !check_space(entry, &memory.assignment, space, error))
        return false;
    if (memory.unreplayed > NOTABLE_SHARE * memory.peak.padded)
        log_warning("the curve and the peak leave out %" PRId64 " bytes of temporaries whose "
                    "lifetimes are not on the same time line; totalBufferAllocationMib has them",
                    memory.unreplayed);
    return tool_print(call, view);
}

const Tool memory_viewer_tool = {
    .name = "memory_viewer",
    .summary = "An XLA program's memory over its run, and the buffers at the peak",
    .options = (const char *const[]){"module_name", "memory_space", NULL},
    .run = run,
};
