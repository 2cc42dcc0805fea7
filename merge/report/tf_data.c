/* Each input pipeline as a tree of stages, during its slowest call. */
#include "merge/report/sections.h"
#include "merge/views/tf_data_analysis.h"

/* A pipeline's own fields take the room of about two stages. */
enum { STAGE_BUDGET = 6000, STAGES_PER_HEADING = 2, MAX_DEPTH = 100 };

typedef struct {
    uint32_t trace;
    const Xprof__InputPipelineStats *stats;
} Source;

typedef VEC(Source) Sources;

/* A stage: the iterators whose paths from the root differ only as Repeat[7] and Repeat[8] do. */
typedef struct {
    Podprof__Report__Stage *stage;
    int64_t parent_id;
    uint32_t parent; /* into Tree.nodes, or INDEX_NONE */
    bool listed;
} Node;

typedef struct {
    VEC(Node) nodes;
    Names paths;
    Index nodes_by_id;
    Arena *arena;
} Tree;

static uint32_t intern_path(Tree *tree, const char *long_name)
{
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *at = long_name; *at; at++) {
        g_string_append_c(path, *at);
        if (*at == '[')
            at += strspn(at + 1, "0123456789");
    }
    return names_intern(&tree->paths, tree->arena, path->str, path->len);
}

static void add_iterator(Tree *tree, const Xprof__IteratorMetadata *iterator,
                         const Xprof__IteratorStat *stat, int64_t bottleneck_id)
{
    uint32_t node = intern_path(tree, iterator->long_name);
    if (node == tree->nodes.count)
        VEC_PUSH(&tree->nodes,
                 (Node){MESSAGE_NEW(tree->arena, podprof__report__stage), iterator->parent_id});
    index_add(&tree->nodes_by_id, iterator->id, 0, node);
    Podprof__Report__Stage *stage = tree->nodes.at[node].stage;
    stage->name = report_shorten(iterator->name, tree->arena);
    stage->iterators++;
    stage->self_ms += stat->self_time_ps / PS_PER_MS;
    stage->blocking |= stat->is_blocking;
    stage->bottleneck |= iterator->id == bottleneck_id;
}

static void list_stage(Podprof__Report__Pipeline *out, Tree *tree, Node *node, uint32_t depth)
{
    node->listed = true;
    node->stage->depth = depth;
    MESSAGE_APPEND(tree->arena, out, stages, node->stage);
    VEC_EACH(child, &tree->nodes) {
        if (!child->listed && child->parent == node - tree->nodes.at && depth < MAX_DEPTH)
            list_stage(out, tree, child, depth + 1);
    }
}

/* An iterator of one call. */
typedef struct {
    uint32_t position; /* into the trace's iterator_metadata */
    const Xprof__IteratorStat *stat;
} CalledIterator;

static int by_position(const void *left, const void *right)
{
    const CalledIterator *a = left, *b = right;
    return COMPARE(a->position, b->position);
}

/* `positions` maps an iterator's id and its trace to its metadata. Only the traces that the report
 * shows are added, each once. */
static void index_iterators(Index *positions, uint32_t trace, const Xprof__TfDataStats *data)
{
    if (!data->n_iterator_metadata ||
        index_find(positions, data->iterator_metadata[0]->value->id, trace) != INDEX_NONE)
        return;
    for (size_t i = 0; i < data->n_iterator_metadata; i++)
        index_add(positions, data->iterator_metadata[i]->value->id, trace, i);
}

static void add_slowest_call(Tree *tree, const Source *source, const Xprof__TfDataStats *data,
                             Index *positions)
{
    const Xprof__InputPipelineStat *call = tf_data_slowest_explained_call(source->stats);
    index_iterators(positions, source->trace, data);
    VEC(CalledIterator) called = {0};
    for (size_t i = 0; i < call->n_iterator_stats; i++) {
        uint32_t position = index_find(positions, call->iterator_stats[i]->key, source->trace);
        if (position != INDEX_NONE)
            VEC_PUSH(&called, (CalledIterator){position, call->iterator_stats[i]->value});
    }
    VEC_SORT(&called, by_position);
    VEC_EACH(iterator, &called)
        add_iterator(tree, data->iterator_metadata[iterator->position]->value, iterator->stat,
                     call->bottleneck_iterator_id);
    VEC_FREE(&called);
}

static void list_stages(Podprof__Report__Pipeline *out, const Source *source,
                        const Xprof__TfDataStats *data, Index *positions, Arena *arena)
{
    Tree tree = {.arena = arena};
    add_slowest_call(&tree, source, data, positions);
    VEC_EACH(node, &tree.nodes)
        node->parent = index_find(&tree.nodes_by_id, node->parent_id, 0);
    /* The second pass lists what no root leads to. */
    for (int pass = 0; pass < 2 && tree.nodes.count <= STAGE_BUDGET; pass++) {
        VEC_EACH(node, &tree.nodes) {
            if (!node->listed && (pass || node->parent == INDEX_NONE))
                list_stage(out, &tree, node, 0);
        }
    }
    VEC_FREE(&tree.nodes);
    names_clear(&tree.paths);
    index_clear(&tree.nodes_by_id);
}

static void describe_pipeline(Podprof__Report__Pipeline *out, const Source *source, const Pod *pod,
                              const Xprof__CombinedTfDataStats *analysis, Index *positions,
                              Arena *arena)
{
    const PodTrace *trace = &pod->traces.at[source->trace];
    out->host = source->trace;
    out->name = source->stats->metadata->name;
    out->calls = source->stats->num_calls;
    out->mean_ms = source->stats->avg_latency_ps / PS_PER_MS;
    out->max_ms = source->stats->max_latency_ps / PS_PER_MS;
    out->advice = tf_data_advice(analysis, trace, source->stats);
    list_stages(out, source, trace->profile->tf_data, positions, arena);
}

static int slowest_first(const void *left, const void *right)
{
    const Source *a = left, *b = right;
    return COMPARE(b->stats->max_latency_ps, a->stats->max_latency_ps)
               ?: COMPARE(a->trace, b->trace)
               ?: COMPARE(a->stats->metadata->id, b->stats->metadata->id);
}

Podprof__Report__TfData *report_tf_data(const Pod *pod, Arena *arena)
{
    Sources sources = {0};
    for (uint32_t trace = 0; trace < pod->traces.count; trace++) {
        const Xprof__TfDataStats *data = pod->traces.at[trace].profile->tf_data;
        for (size_t i = 0; i < data->n_input_pipelines; i++)
            VEC_PUSH(&sources, (Source){trace, data->input_pipelines[i]->value});
    }
    if (!sources.count)
        return NULL;
    VEC_SORT(&sources, slowest_first);

    const Xprof__CombinedTfDataStats *analysis = tf_data_analysis_build(pod, arena);
    Podprof__Report__TfData *out = MESSAGE_NEW(arena, podprof__report__tf_data);
    out->summary = report_shorten(analysis->summary, arena);
    out->input_bound = analysis->is_input_bound;
    out->waits = report_stage_table(pod, arena);
    g_auto(Index) positions = {0};
    size_t spent = 0;
    for (size_t i = 0; i < sources.count && spent < STAGE_BUDGET; i++) {
        Podprof__Report__Pipeline *pipeline = MESSAGE_NEW(arena, podprof__report__pipeline);
        describe_pipeline(pipeline, &sources.at[i], pod, analysis, &positions, arena);
        spent += STAGES_PER_HEADING + pipeline->n_stages;
        if (pipeline->n_stages)
            MESSAGE_APPEND(arena, out, pipelines, pipeline);
    }
    out->left_out = sources.count - out->n_pipelines;
    VEC_FREE(&sources);
    return out;
}
