#include "merge/hlo/dot.h"
#include "merge/hlo/text.h"
#include "merge/tools/hlo/module_catalog.h"

enum { DEFAULT_WIDTH = 3, MAX_SUGGESTIONS = 20 };

typedef enum { VIEW_SHORT_TEXT, VIEW_LONG_TEXT, VIEW_GRAPH, VIEW_PROTO } ViewType;

typedef struct {
    ViewType type;
    const char *node_name;
    guint64 width;
} View;

static const struct {
    const char *name;
    ViewType type;
} view_types[] = {
    {"short_txt", VIEW_SHORT_TEXT},
    {"long_txt", VIEW_LONG_TEXT},
    {"graph", VIEW_GRAPH},
    {"dot", VIEW_GRAPH},
    {"pb", VIEW_PROTO},
};

static bool parse_view(const ToolCall *call, View *view, GError **error)
{
    const char *width = tool_option(call, "graph_width"), *type = tool_option(call, "type");
    *view = (View){.node_name = tool_option(call, "node_name"), .width = DEFAULT_WIDTH};
    if (width && !g_ascii_string_to_unsigned(width, 10, 0, INT32_MAX, &view->width, NULL))
        return fail_usage(error, "graph_width is a number of edges, not '%s'", width);
    if (!type)
        type = call->format == FORMAT_PB ? "pb" : view->node_name || width ? "graph" : "short_txt";
    for (size_t i = 0; i < G_N_ELEMENTS(view_types); i++) {
        if (g_str_equal(type, view_types[i].name)) {
            view->type = view_types[i].type;
            return true;
        }
    }
    return fail_usage(error, "type is short_txt, long_txt, graph or pb, not '%s'", type);
}

/* Lists the instructions outside fusions whose names contain `part`, the entry's last ones first.
 */
static void suggest_nodes(GString *list, const HloModule *module, const char *part)
{
    size_t count = 0;
    for (size_t i = module->instructions.count; i-- > 0 && count <= MAX_SUGGESTIONS;) {
        const HloInstruction *instruction = module->instructions.at[i];
        if (instruction->computation->fusion || !strstr(instruction->name, part))
            continue;
        g_string_append(list, count++ ? ", " : "");
        g_string_append(list, count > MAX_SUGGESTIONS ? "..." : instruction->name);
    }
}

/* The name is an instruction's, or a computation's for its root. None means the entry's root. */
static const HloInstruction *find_center(const HloModule *module, const CatalogEntry *entry,
                                         const char *name, GError **error)
{
    if (!name)
        return module->entry->root;
    const HloInstruction *center = hlo_find(module, name);
    for (size_t i = 0; !center && i < module->computations.count; i++)
        if (g_str_equal(module->computations.at[i]->name, name + (*name == '%')))
            center = module->computations.at[i]->root;
    if (center)
        return center;
    g_autoptr(GString) choices = g_string_new("");
    suggest_nodes(choices, module, name);
    if (!choices->len)
        suggest_nodes(choices, module, "");
    fail_usage(error, "module %s has no instruction '%s'; it has %s (type=short_txt shows all)",
               entry->name, name, choices->str);
    return NULL;
}

/* Only from the traces that hold this very program. */
static void add_timings(HloTiming *timings, const HloModule *module, const CatalogEntry *entry,
                        const Pod *pod, const OpTable *table)
{
    g_autofree bool *holds = g_new(bool, pod->traces.count);
    for (size_t i = 0; i < pod->traces.count; i++)
        holds[i] = g_ptr_array_find(entry->inputs, pod->traces.at[i].input, NULL);
    VEC_EACH(op, &table->ops) {
        const HloInstruction *instruction = hlo_find(module, op->metrics->name);
        if (!instruction || op->metrics->hlo_module_id != entry->program_id)
            continue;
        SHARES_EACH(share, &op->shares) {
            timings[instruction->serial].self_ps += holds[share->trace] ? share->self_time_ps : 0;
            timings[instruction->serial].occurrences +=
                holds[share->trace] ? share->occurrences : 0;
        }
    }
}

static bool write_graph(ToolCall *call, const View *view, const Catalog *catalog,
                        const CatalogEntry *entry, const HloModule *module, GError **error)
{
    HloTiming *timings = arena_array(call->arena, HloTiming, module->instructions.count);
    HloGraph graph = {entry->name, find_center(module, entry, view->node_name, error), view->width,
                      timings};
    if (!graph.center)
        return false;
    if (!catalog->has_saved_modules) {
        g_autoptr(Pod) pod = pod_build(call->inputs, 0, error);
        if (!pod)
            return false;
        add_timings(timings, module, entry, pod,
                    pod->hardware > XPROF__HARDWARE_TYPE__CPU_ONLY ? &pod->device_ops
                                                                   : &pod->host_ops);
    }
    hlo_write_dot(call->stream, module, &graph);
    return true;
}

static bool run(ToolCall *call, GError **error)
{
    View view;
    if (!parse_view(call, &view, error))
        return false;
    g_autoptr(Catalog) catalog = catalog_load(call, error);
    const CatalogEntry *entry = catalog ? catalog_choose(catalog, call, error) : NULL;
    g_autoptr(HloModule) module = entry ? catalog_read(entry, error) : NULL;
    if (!module)
        return false;
    if (view.type == VIEW_GRAPH)
        return write_graph(call, &view, catalog, entry, module, error);
    if (view.type == VIEW_PROTO)
        fwrite(entry->proto.at, 1, wire_size(entry->proto), call->stream);
    else
        hlo_write_module(call->stream, module,
                         view.type == VIEW_LONG_TEXT ? HLO_TEXT_LONG : HLO_TEXT_SHORT);
    return true;
}

const Tool graph_viewer_tool = {
    .name = "graph_viewer",
    .summary = "An XLA program as text, or the ops around one as a Graphviz graph",
    .options = (const char *const[]){"module_name", "node_name", "graph_width", "type", NULL},
    .run = run,
};
