/* tf.data: each pipeline's latencies and slowest calls, and the time that each stage held up. */
#include "merge/dialect/tf_data.h"
#include "common/names.h"
#include "merge/summary/tensorflow/iterators.h"

enum { SLOWEST_CALLS_KEPT = 10, SLOW_CALL_PS = 50 * 1000 * 1000 };

/* Of one type of iterator event. */
typedef struct {
    Podprof__Stage *stage;
    bool buffers; /* it takes its elements from other threads */
    int64_t upstream_wait_ps;
} TypeTotals;

typedef struct {
    Summarizer *summarizer;
    Xprof__TfDataStats *out;
    Index described; /* the ids in out->iterator_metadata */
    Names stage_names;
    const Iterators *iterators;
    TypeTotals *types;
    int64_t unexplained_ps; /* in the call being counted */
    /* The call being described. */
    Xprof__InputPipelineStat *call;
    Index positions_in_call;
} TfData;

static char *short_name(char *long_name)
{
    char *colon = strrchr(long_name, ':');
    return colon ? colon + 1 : long_name;
}

/* Repeat[7]::Tensor and Repeat[8]::Tensor are one stage. */
static Podprof__Stage *find_stage(TfData *data, const char *long_name)
{
    Summarizer *summarizer = data->summarizer;
    g_autoptr(GString) plain = g_string_new(NULL);
    for (const char *at = long_name; *at; at += *at == ']') {
        size_t length = strcspn(at, "[");
        g_string_append_len(plain, at, length);
        at += length + strcspn(at + length, "]");
    }
    uint32_t position = names_intern(&data->stage_names, summarizer->arena, plain->str, plain->len);
    if (position == summarizer->profile->n_stages) {
        Podprof__Stage *stage =
            MESSAGE_ADD(summarizer->arena, summarizer->profile, stages, podprof__stage);
        stage->long_name = data->stage_names.texts.at[position];
        stage->name = short_name(stage->long_name);
    }
    return summarizer->profile->stages[position];
}

/* A span that began before the window is lost, and the stage that waited for it is not to blame. */
static bool waited_for_lost_span(const TfData *data, const Event *event)
{
    return data->types[event->type].buffers && iterator_lacks_producer(data->iterators, event);
}

static void count_event(void *context, const Event *event, int64_t self_ps, bool blocking)
{
    TfData *data = context;
    TypeTotals *type = &data->types[event->type];
    if (type->buffers)
        type->upstream_wait_ps += MAX(event_self_ps(data->summarizer->trace, event) - self_ps, 0);
    if (!blocking)
        return;
    if (!type->stage)
        type->stage = find_stage(data, event_name(data->summarizer->trace, event));
    if (waited_for_lost_span(data, event))
        data->unexplained_ps += self_ps;
    else
        type->stage->blocking_ps += self_ps;
}

static void describe_iterator(TfData *data, const Event *event, const KnownStats *stats)
{
    Arena *arena = data->summarizer->arena;
    uint64_t id = stats_integer(stats, STAT_ID);
    if (index_add(&data->described, id, 0, data->out->n_iterator_metadata) !=
        data->out->n_iterator_metadata)
        return;
    Xprof__TfDataStats__IteratorMetadataEntry *entry = MESSAGE_ADD(
        arena, data->out, iterator_metadata, xprof__tf_data_stats__iterator_metadata_entry);
    Xprof__IteratorMetadata *iterator = entry->value = MESSAGE_NEW(arena, xprof__iterator_metadata);
    entry->key = iterator->id = id;
    iterator->parent_id = stats_integer(stats, STAT_PARENT_ID);
    iterator->long_name = data->summarizer->trace->types.at[event->type].name;
    iterator->name = short_name(iterator->long_name);
    iterator->is_async = tf_data_stage_is_async(iterator->name);
}

static void add_to_call(void *context, const Event *event, int64_t self_ps, bool blocking)
{
    TfData *data = context;
    Arena *arena = data->summarizer->arena;
    KnownStats stats;
    event_known_stats(data->summarizer->trace, data->summarizer->host, event, &stats);
    uint64_t id = stats_integer(&stats, STAT_ID);
    uint32_t position = index_add(&data->positions_in_call, id, 0, data->call->n_iterator_stats);
    if (position == data->call->n_iterator_stats) {
        Xprof__InputPipelineStat__IteratorStatsEntry *entry = MESSAGE_ADD(
            arena, data->call, iterator_stats, xprof__input_pipeline_stat__iterator_stats_entry);
        entry->value = MESSAGE_NEW(arena, xprof__iterator_stat);
        entry->key = entry->value->id = id;
        entry->value->start_time_ps = event->start_ps;
        describe_iterator(data, event, &stats);
    }
    Xprof__IteratorStat *stat = data->call->iterator_stats[position]->value;
    stat->duration_ps += event->duration_ps;
    stat->self_time_ps += self_ps;
    stat->is_blocking |= blocking;
    stat->num_calls++;
}

static void describe_call(TfData *data, Iterators *iterators, Xprof__InputPipelineStats *pipeline,
                          const Event *event)
{
    Xprof__InputPipelineStat *call = data->call =
        MESSAGE_ADD(data->summarizer->arena, pipeline, stats, xprof__input_pipeline_stat);
    iterators_walk(iterators, event, add_to_call, data);
    index_clear(&data->positions_in_call);
    for (size_t i = 0; i < call->n_iterator_stats; i++) {
        const Xprof__IteratorStat *stat = call->iterator_stats[i]->value;
        if (stat->is_blocking && stat->self_time_ps > call->bottleneck_iterator_latency_ps) {
            call->bottleneck_iterator_id = stat->id;
            call->bottleneck_iterator_latency_ps = stat->self_time_ps;
        }
    }
}

typedef struct {
    Index positions;
    unsigned counts[2]; /* by type */
} Pipelines;

static Xprof__InputPipelineStats *find_pipeline(TfData *data, Pipelines *pipelines,
                                                const Iterators *iterators, const Event *call)
{
    Arena *arena = data->summarizer->arena;
    uint64_t id = iterator_id(data->summarizer, call);
    uint32_t position = index_add(&pipelines->positions, id, 0, data->out->n_input_pipelines);
    if (position == data->out->n_input_pipelines) {
        bool feeds_device = index_find(&iterators->device_roots, id, 0) != INDEX_NONE;
        Xprof__TfDataStats__InputPipelinesEntry *entry = MESSAGE_ADD(
            arena, data->out, input_pipelines, xprof__tf_data_stats__input_pipelines_entry);
        entry->value = MESSAGE_NEW(arena, xprof__input_pipeline_stats);
        Xprof__InputPipelineMetadata *metadata = entry->value->metadata =
            MESSAGE_NEW(arena, xprof__input_pipeline_metadata);
        entry->key = metadata->id = id;
        metadata->type = feeds_device ? XPROF__INPUT_PIPELINE_METADATA__INPUT_PIPELINE_TYPE__DEVICE
                                      : XPROF__INPUT_PIPELINE_METADATA__INPUT_PIPELINE_TYPE__HOST;
        metadata->name = arena_printf(arena, "%s:%u", feeds_device ? "Device" : "Host",
                                      pipelines->counts[feeds_device]++);
    }
    return data->out->input_pipelines[position]->value;
}

static int slowest_first(const void *left, const void *right)
{
    const Event *a = *(const Event *const *)left, *b = *(const Event *const *)right;
    return COMPARE(b->duration_ps, a->duration_ps) ?: COMPARE(a, b);
}

static void note_upstream_waits(const TfData *data)
{
    const Summarizer *summarizer = data->summarizer;
    g_autoptr(GHashTable) waits = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < summarizer->trace->types.count; i++) {
        if (data->types[i].upstream_wait_ps)
            g_hash_table_insert(waits, summarizer->grouping->ops[i].name, &data->types[i]);
    }
    const Xprof__OpMetricsDb *table = summarizer->summary->host_ops;
    for (size_t i = 0; i < table->n_metrics_db && g_hash_table_size(waits); i++) {
        const TypeTotals *type = g_hash_table_lookup(waits, table->metrics_db[i]->name);
        table->metrics_db[i]->upstream_wait_ps = type ? type->upstream_wait_ps : 0;
    }
}

/* The slowest few, and after them the slowest whose cause is in the trace, if none of those is. */
static bool is_worth_listing(const Xprof__InputPipelineStats *pipeline, bool cause_unrecorded)
{
    bool any_recorded = false;
    for (size_t i = 0; i < pipeline->n_stats; i++)
        any_recorded |= !pipeline->stats[i]->cause_unrecorded;
    return pipeline->n_stats < SLOWEST_CALLS_KEPT || (!any_recorded && !cause_unrecorded);
}

void summarize_tf_data(Summarizer *summarizer)
{
    g_auto(Iterators) iterators = iterators_find(summarizer);
    g_autofree TypeTotals *types = g_new0(TypeTotals, summarizer->trace->types.count);
    for (size_t i = 0; i < summarizer->trace->types.count; i++) {
        const OpName *op = &summarizer->grouping->ops[i];
        types[i].buffers = op->kind == OP_DATASET && tf_data_stage_is_async(short_name(op->name));
    }
    TfData data = {.summarizer = summarizer, .iterators = &iterators, .types = types};
    data.out = summarizer->profile->tf_data = MESSAGE_NEW(summarizer->arena, xprof__tf_data_stats);
    g_auto(Index) unrecorded = {0}; /* the calls whose cause the trace lacks */
    Pipelines pipelines = {0};
    VEC_EACH(call, &iterators.calls) {
        Xprof__InputPipelineStats *pipeline = find_pipeline(&data, &pipelines, &iterators, *call);
        int64_t latency_ps = (*call)->duration_ps;
        pipeline->min_latency_ps =
            pipeline->num_calls++ ? MIN(pipeline->min_latency_ps, latency_ps) : latency_ps;
        pipeline->max_latency_ps = MAX(pipeline->max_latency_ps, latency_ps);
        pipeline->avg_latency_ps += latency_ps;
        pipeline->num_slow_calls += latency_ps > SLOW_CALL_PS;
        data.unexplained_ps = 0;
        /* A device's pipeline only waits for a host's. */
        if (pipeline->metadata->type == XPROF__INPUT_PIPELINE_METADATA__INPUT_PIPELINE_TYPE__HOST)
            iterators_walk(&iterators, *call, count_event, &data);
        if (data.unexplained_ps > latency_ps / 2)
            index_add(&unrecorded, (uintptr_t)*call, 0, 0);
    }
    note_upstream_waits(&data);
    for (size_t i = 0; i < data.out->n_input_pipelines; i++)
        data.out->input_pipelines[i]->value->avg_latency_ps /=
            data.out->input_pipelines[i]->value->num_calls;

    VEC_SORT(&iterators.calls, slowest_first);
    VEC_EACH(call, &iterators.calls) {
        Xprof__InputPipelineStats *pipeline = find_pipeline(&data, &pipelines, &iterators, *call);
        bool cause_unrecorded = index_find(&unrecorded, (uintptr_t)*call, 0) != INDEX_NONE;
        if (!is_worth_listing(pipeline, cause_unrecorded))
            continue;
        describe_call(&data, &iterators, pipeline, *call);
        data.call->cause_unrecorded = cause_unrecorded;
    }
    index_clear(&pipelines.positions);
    index_clear(&data.described);
    names_clear(&data.stage_names);
}
