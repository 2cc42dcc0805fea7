/* From each trace's ledger to lanes on one clock, with one table of labels. */
#include "merge/summary/ledger/lift.h"
#include "merge/verdict/graph/stages.h"
#include "proto/message.h"

typedef struct {
    Graph *graph;
    Names texts;
    Index positions;
} Loader;

static uint32_t intern_label(Loader *loader, LabelKind kind, const char *name, const char *where)
{
    Graph *graph = loader->graph;
    uint64_t name_id = names_intern(&loader->texts, graph->arena, name, strlen(name));
    uint64_t where_id = names_intern(&loader->texts, graph->arena, where, strlen(where));
    uint32_t position =
        index_add(&loader->positions, name_id << 32 | where_id, kind, graph->labels.count);
    if (position == graph->labels.count) {
        Podprof__Label *label = MESSAGE_NEW(graph->arena, podprof__label);
        label->kind = kind;
        label->name = loader->texts.texts.at[name_id];
        label->where = loader->texts.texts.at[where_id];
        VEC_PUSH(&graph->labels, (PodLabel){label});
    }
    return position;
}

/* `labels` has the ledger's labels, and then one for each of the trace's collectives. */
static void add_lane(Graph *graph, Lane lane, const uint32_t *labels)
{
    const Podprof__Lane *stored = lane.stored;
    size_t first_op = graph->traces[lane.trace].ledger->n_labels, meetings = 0;
    int64_t now_ns = graph->pod->traces.at[lane.trace].shift_ps / PS_PER_NS;
    lane.first = graph->segments.count;
    VEC_PUSH(&graph->segments, (Segment){now_ns, now_ns});
    for (size_t i = 0; i < stored->n_labels; i++) {
        uint32_t label = labels[stored->labels[i]];
        if (graph->labels.at[label].label->kind == LABEL(MEETING))
            label = labels[first_op + stored->call_names[stored->segment_calls[meetings++]]];
        VEC_PUSH(&graph->segments, (Segment){now_ns, now_ns + stored->lengths_ns[i], label});
        now_ns += stored->lengths_ns[i];
    }
    lane.end = graph->segments.count;
    VEC_PUSH(&graph->lanes, lane);
}

static void add_trace(Loader *loader, uint32_t position)
{
    Graph *graph = loader->graph;
    const PodTrace *trace = &graph->pod->traces.at[position];
    const Podprof__Profile *profile = trace->profile;
    const Podprof__Ledger *ledger =
        graph->is_coarse ? ledger_lift(profile, graph->arena) : profile->ledger;
    g_autofree uint32_t *labels =
        g_new(uint32_t, ledger->n_labels + profile->n_collective_names + 1);
    for (size_t i = 0; i < ledger->n_labels; i++)
        labels[i] = intern_label(loader, ledger->labels[i]->kind, ledger->labels[i]->name,
                                 ledger->labels[i]->where);
    for (size_t i = 0; i < profile->n_collective_names; i++)
        labels[ledger->n_labels + i] =
            intern_label(loader, LABEL(MEETING), profile->collective_names[i], "");
    TraceLanes *lanes = &graph->traces[position];
    *lanes = (TraceLanes){ledger, INDEX_NONE, graph->lanes.count};
    for (size_t i = 0; i < ledger->n_cores && trace->first_core < trace->end_core; i++)
        add_lane(graph,
                 (Lane){.trace = position,
                        .core = trace->first_core + ledger->cores[i]->core,
                        .stored = ledger->cores[i]},
                 labels);
    lanes->end_core = graph->lanes.count;
    if (lanes->first_core < lanes->end_core && ledger->host && ledger->host->n_labels) {
        lanes->host = graph->lanes.count;
        add_lane(graph, (Lane){.trace = position, .core = INDEX_NONE, .stored = ledger->host},
                 labels);
    }
}

Point graph_point_at(const Graph *graph, uint32_t lane, int64_t time_ns)
{
    uint32_t low = graph->lanes.at[lane].first, high = graph->lanes.at[lane].end - 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (graph->segments.at[middle].end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return (Point){time_ns, lane, low};
}

Point graph_point_before_wait(const Graph *graph, uint32_t lane, int64_t time_ns)
{
    Point point = graph_point_at(graph, lane, time_ns);
    const Segment *segment = &graph->segments.at[point.segment];
    if (segment->awaited && time_ns <= segment->ready_ns)
        return (Point){segment_start_ns(segment), lane, point.segment - 1};
    return point;
}

void segment_await(const Graph *graph, Segment *segment, uint32_t first_point, uint32_t count)
{
    int64_t latest_ns = count ? graph->points.at[first_point + count - 1].time_ns : INT64_MIN;
    segment->first_point = first_point;
    segment->awaited = count;
    segment->ready_ns = CLAMP(latest_ns, segment_start_ns(segment), segment->end_ns);
}

Graph *graph_build(const Pod *pod, Arena *arena)
{
    Graph *graph = g_new0(Graph, 1);
    graph->pod = pod;
    graph->arena = arena;
    graph->traces = arena_array(arena, TraceLanes, pod->traces.count);
    /* Lanes can be compared only at one level of detail. */
    VEC_EACH(trace, &pod->traces)
        graph->is_coarse |= !trace->profile->ledger;
    Loader loader = {graph};
    intern_label(&loader, LABEL(UNKNOWN), "", "");
    for (uint32_t i = 0; i < pod->traces.count; i++)
        add_trace(&loader, i);
    names_clear(&loader.texts);
    index_clear(&loader.positions);
    graph->is_coupled = pod->launch_pairing != PAIRED_NOTHING;
    graph_mark_rounds(graph);
    graph_link_collectives(graph);
    graph_link_hosts(graph);
    graph_cut_circles(graph);
    graph_find_pauses(graph);
    return graph;
}

void graph_free(Graph *graph)
{
    VEC_FREE(&graph->labels);
    VEC_FREE(&graph->segments);
    VEC_FREE(&graph->lanes);
    VEC_FREE(&graph->points);
    VEC_FREE(&graph->collectives);
    g_free(graph->call_ends_ns);
    g_free(graph->call_lengths_ns);
    g_free(graph);
}
