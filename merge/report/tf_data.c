/* Each input pipeline as a tree of stages, during its slowest call. */
#include "merge/report/sections.h"
#include "merge/tools/tf_data_bottleneck_analysis.h"

enum { STAGE_BUDGET = 5000, MAX_DEPTH = 100 };

typedef struct {
    uint32_t trace;
    const Xprof__InputPipelineStats *stats;
} Source;

typedef VEC(Source) Sources;

typedef struct {
    const Xprof__IteratorMetadata *iterator;
    const Xprof__IteratorStat *stat;
    bool listed;
} Node;

typedef struct {
    VEC(Node) nodes;
    int64_t bottleneck_id;
    Podprof__Report__Pipeline *out;
    Arena *arena;
} Tree;

static void list_stage(Tree *tree, Node *node, uint32_t depth)
{
    Podprof__Report__Stage *stage =
        MESSAGE_ADD(tree->arena, tree->out, stages, podprof__report__stage);
    node->listed = true;
    stage->name = report_shorten(node->iterator->name, tree->arena);
    stage->depth = depth;
    stage->self_ms = node->stat->self_time_ps / PS_PER_MS;
    stage->blocking = node->stat->is_blocking;
    stage->bottleneck = node->iterator->id == tree->bottleneck_id;
    VEC_EACH(child, &tree->nodes) {
        if (!child->listed && child->iterator->parent_id == node->iterator->id && depth < MAX_DEPTH)
            list_stage(tree, child, depth + 1);
    }
}

static void list_stages(Podprof__Report__Pipeline *out, const Xprof__TfDataStats *data,
                        const Xprof__InputPipelineStat *call, Arena *arena)
{
    Tree tree = {.bottleneck_id = call->bottleneck_iterator_id, .out = out, .arena = arena};
    g_auto(Index) positions = {0};
    for (size_t i = 0; i < call->n_iterator_stats; i++)
        index_add(&positions, call->iterator_stats[i]->key, 0, i);
    for (size_t i = 0; i < data->n_iterator_metadata; i++) {
        const Xprof__IteratorMetadata *iterator = data->iterator_metadata[i]->value;
        uint32_t position = index_find(&positions, iterator->id, 0);
        if (position != INDEX_NONE)
            VEC_PUSH(&tree.nodes, (Node){iterator, call->iterator_stats[position]->value});
    }
    VEC_EACH(node, &tree.nodes) {
        if (!node->listed && index_find(&positions, node->iterator->parent_id, 0) == INDEX_NONE)
            list_stage(&tree, node, 0);
    }
    /* What no root leads to is still shown. */
    VEC_EACH(node, &tree.nodes) {
        if (!node->listed)
            list_stage(&tree, node, 0);
    }
    VEC_FREE(&tree.nodes);
}

static char *find_advice(const Xprof__CombinedTfDataStats *analysis, const char *host,
                         const char *pipeline)
{
    for (size_t i = 0; i < analysis->n_bottleneck_analysis; i++) {
        const Xprof__TfDataBottleneckAnalysis *row = analysis->bottleneck_analysis[i];
        if (g_str_equal(row->host, host) && g_str_equal(row->input_pipeline, pipeline))
            return row->suggestion;
    }
    return "";
}

static void describe_pipeline(Podprof__Report__Pipeline *out, const Source *source, const Pod *pod,
                              const Xprof__CombinedTfDataStats *analysis, Arena *arena)
{
    const PodTrace *trace = &pod->traces.at[source->trace];
    out->host = source->trace;
    out->name = source->stats->metadata->name;
    out->calls = source->stats->num_calls;
    out->mean_ms = source->stats->avg_latency_ps / PS_PER_MS;
    out->max_ms = source->stats->max_latency_ps / PS_PER_MS;
    out->advice = find_advice(analysis, trace->name, out->name);
    list_stages(out, trace->profile->tf_data, source->stats->stats[0], arena);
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
    size_t stages = 0;
    VEC_EACH(source, &sources) {
        /* A pipeline's own fields take the room of about two stages. */
        size_t cost = source->stats->stats[0]->n_iterator_stats + 2;
        if (stages + cost > STAGE_BUDGET) {
            out->left_out++;
            continue;
        }
        stages += cost;
        describe_pipeline(MESSAGE_ADD(arena, out, pipelines, podprof__report__pipeline), source,
                          pod, analysis, arena);
    }
    VEC_FREE(&sources);
    return out;
}
