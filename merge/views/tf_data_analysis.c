#include "merge/views/tf_data_analysis.h"

#include "merge/views/breakdown.h"
#include "proto/message.h"

#define INPUT_BOUND_SHARE 0.10
enum { SLOW_CALL_PS = 50 * 1000 * 1000 };

static char *advice_for(const char *stage)
{
    static const struct {
        const char *prefixes[8];
        char *advice;
    } advice[] = {
        {{"TFRecord", "TextLine", "FixedLengthRecord", "SSTable", "RecordIO", "ArrayRecord"},
         "Reading is slow. Read several files at once with "
         "interleave(num_parallel_calls=AUTOTUNE), "
         "and keep the data close to the hosts."},
        {{"Prefetch"},
         "This stage only waits for the stages before it. See which of them takes the time in the "
         "timeline."},
        {{"DataService"},
         "The tf.data service cannot keep up. Add workers to it, and profile one of them."},
        {{"Generator", "FromGenerator"},
         "Elements come from outside this pipeline. Profile their source, or replace the Python "
         "generator with file readers."},
        {{"ParallelMap", "MapAndBatch", "ParallelInterleave"},
         "This stage is parallel already. Raise num_parallel_calls, make its function cheaper, or "
         "cache() its results."},
        {{"Map", "Interleave"},
         "This stage handles one element at a time. Pass num_parallel_calls=AUTOTUNE, or cache() "
         "its "
         "results if they repeat."},
        {{"Filter", "Batch", "Unbatch", "PaddedBatch"},
         "This stage runs on one thread. Do its work ahead of training, or run copies of the "
         "pipeline "
         "under a parallel interleave."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(advice); i++) {
        for (const char *const *prefix = advice[i].prefixes; *prefix; prefix++) {
            if (g_str_has_prefix(stage, *prefix))
                return advice[i].advice;
        }
    }
    return "Look at this stage in the timeline, and end the pipeline with prefetch(AUTOTUNE).";
}

const Xprof__InputPipelineStat *
tf_data_slowest_explained_call(const Xprof__InputPipelineStats *pipeline)
{
    for (size_t i = 0; i < pipeline->n_stats; i++) {
        if (!pipeline->stats[i]->cause_unrecorded)
            return pipeline->stats[i];
    }
    return pipeline->stats[0];
}

static void add_bottleneck(Xprof__CombinedTfDataStats *out, const PodTrace *trace,
                           const Xprof__InputPipelineStats *pipeline, const Index *iterators,
                           Arena *arena)
{
    const Xprof__TfDataStats *stats = trace->profile->tf_data;
    const Xprof__InputPipelineStat *slowest = tf_data_slowest_explained_call(pipeline);
    Xprof__TfDataBottleneckAnalysis *row =
        MESSAGE_ADD(arena, out, bottleneck_analysis, xprof__tf_data_bottleneck_analysis);
    row->host = trace->name;
    row->input_pipeline = pipeline->metadata->name;
    row->max_latency_ps = pipeline->max_latency_ps;
    row->iterator_latency_ps = slowest->bottleneck_iterator_latency_ps;
    uint32_t position = index_find(iterators, slowest->bottleneck_iterator_id, 0);
    if (position != INDEX_NONE) {
        row->iterator_name = stats->iterator_metadata[position]->value->name;
        row->iterator_long_name = stats->iterator_metadata[position]->value->long_name;
    }
    row->suggestion = slowest->cause_unrecorded
                          ? "Every call waited for an element that was begun before the window, so "
                            "the slow stage is this one or any before it. Capture for longer."
                          : advice_for(row->iterator_name);
}

static int slowest_first(const void *left, const void *right)
{
    const Xprof__TfDataBottleneckAnalysis *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->max_latency_ps, a->max_latency_ps) ?: strcmp(a->host, b->host) ?: strcmp(a->input_pipeline, b->input_pipeline);
}

char *tf_data_advice(const Xprof__CombinedTfDataStats *analysis, const PodTrace *trace,
                     const Xprof__InputPipelineStats *pipeline)
{
    if (!analysis->n_bottleneck_analysis)
        return "";
    const Xprof__TfDataBottleneckAnalysis *key = &(Xprof__TfDataBottleneckAnalysis){
        .host = trace->name,
        .input_pipeline = pipeline->metadata->name,
        .max_latency_ps = pipeline->max_latency_ps,
    };
    Xprof__TfDataBottleneckAnalysis **row =
        bsearch(&key, analysis->bottleneck_analysis, analysis->n_bottleneck_analysis,
                sizeof(void *), slowest_first);
    return row ? (*row)->suggestion : "";
}

static const char *costliest_stage(const Podprof__Profile *profile)
{
    const Podprof__Stage *worst = NULL;
    for (size_t i = 0; i < profile->n_stages; i++) {
        if (!worst || profile->stages[i]->blocking_ps > worst->blocking_ps)
            worst = profile->stages[i];
    }
    return worst ? worst->name : "an unknown stage";
}

/* Steps say how much the waits matter. Without them, one slow call is all the evidence there is. */
static char *conclude(const Pod *pod, Xprof__CombinedTfDataStats *out, Arena *arena)
{
    const PodTrace *worst = NULL;
    double worst_share = -1;
    VEC_EACH(trace, &pod->traces) {
        Breakdown breakdown = breakdown_of_trace(pod, trace);
        double share = breakdown_share(&breakdown, COLUMN_INPUT);
        if (breakdown.steps && trace->profile->tf_data->n_input_pipelines && share > worst_share) {
            worst = trace;
            worst_share = share;
        }
    }
    if (worst) {
        out->is_input_bound = worst_share >= INPUT_BOUND_SHARE;
        return out->is_input_bound
                   ? arena_printf(arena,
                                  "The job is input-bound: %s waits for input for %.0f%% of its "
                                  "step time, mostly on %s.",
                                  worst->name, 100 * worst_share, costliest_stage(worst->profile))
                   : arena_printf(arena,
                                  "The job is not input-bound: no host waits for input for more "
                                  "than %.1f%% of its step time.",
                                  100 * worst_share);
    }
    if (!out->n_bottleneck_analysis)
        return "";
    const Xprof__TfDataBottleneckAnalysis *top = out->bottleneck_analysis[0];
    out->is_input_bound = top->max_latency_ps > SLOW_CALL_PS;
    return arena_printf(arena,
                        "There are no steps to weigh the waits against. The slowest call took %.3f "
                        "ms, on %s in %s.",
                        top->max_latency_ps / 1e9, top->host, top->iterator_name);
}

Xprof__CombinedTfDataStats *tf_data_analysis_build(const Pod *pod, Arena *arena)
{
    Xprof__CombinedTfDataStats *out = MESSAGE_NEW(arena, xprof__combined_tf_data_stats);
    g_autoptr(GString) without = g_string_new(NULL);
    VEC_EACH(trace, &pod->traces) {
        Xprof__TfDataStats *stats = trace->profile->tf_data;
        Xprof__CombinedTfDataStats__TfDataStatsEntry *entry = MESSAGE_ADD(
            arena, out, tf_data_stats, xprof__combined_tf_data_stats__tf_data_stats_entry);
        entry->key = trace->name;
        entry->value = stats;
        if (!stats->n_input_pipelines)
            g_string_append_printf(without, "%s%s", without->len ? ", " : "", trace->name);
        g_auto(Index) iterators = {0};
        for (size_t i = 0; i < stats->n_iterator_metadata; i++)
            index_add(&iterators, stats->iterator_metadata[i]->value->id, 0, i);
        for (size_t i = 0; i < stats->n_input_pipelines; i++) {
            const Xprof__InputPipelineStats *pipeline = stats->input_pipelines[i]->value;
            if (pipeline->metadata->type ==
                XPROF__INPUT_PIPELINE_METADATA__INPUT_PIPELINE_TYPE__HOST)
                add_bottleneck(out, trace, pipeline, &iterators, arena);
        }
    }
    SORT(out->bottleneck_analysis, out->n_bottleneck_analysis, slowest_first);
    out->summary = conclude(pod, out, arena);
    if (without->len)
        out->summary = arena_printf(arena, "%s%sNo tf.data activity was recorded in %s.",
                                    out->summary, out->summary[0] ? " " : "", without->str);
    return out;
}
