/* The chain of own time that sets the pace. It is found backwards from the end of the last round:
 * wherever a lane waited, the path goes on with the one that it waited for longest. */
#include "merge/report/timeline/stages.h"

enum { MAX_LEGS = 4000 };

typedef struct {
    uint32_t core;
    int64_t start_ns;
} Leg;

static const Point *last_mark(const Graph *graph)
{
    const Point *last = NULL;
    VEC_EACH(lane, &graph->lanes) {
        if (graph->rounds && lane->marks && !lane_is_host(lane) && lane_keeps_pace(graph, lane) &&
            (!last || lane->marks[graph->rounds].time_ns > last->time_ns))
            last = &lane->marks[graph->rounds];
    }
    return last;
}

/* Where the path comes from. Its time is when the path enters the segment of `at`. */
static Point step_back(const Graph *graph, Point at)
{
    const Segment *segment = &graph->segments.at[at.segment];
    if (segment->awaited && segment->ready_ns > segment_start_ns(segment) &&
        at.time_ns >= segment->ready_ns) {
        Point awaited = graph->points.at[segment->first_point + segment->awaited - 1];
        awaited.time_ns = MIN(awaited.time_ns, segment->ready_ns);
        return awaited;
    }
    return (Point){MIN(at.time_ns, segment_start_ns(segment)), at.lane, at.segment - 1};
}

void drawing_trace_path(Drawing *drawing)
{
    const Graph *graph = drawing->graph;
    PodTimeline *out = drawing->out;
    const Point *last = last_mark(graph);
    if (!last || !graph->is_coupled)
        return;
    VEC(Leg) legs = {0};
    /* The graph has no circles, so this ends. */
    for (Point at = *last; at.segment > graph->lanes.at[at.lane].first &&
                           at.time_ns > graph->lanes.at[last->lane].marks[0].time_ns;) {
        Point from = step_back(graph, at);
        uint32_t core = drawing->lane_cores[at.lane];
        /* A host's time is drawn on the core that waited for it. */
        if (legs.count && (VEC_LAST(&legs).core == core || lane_is_host(&graph->lanes.at[at.lane])))
            VEC_LAST(&legs).start_ns = from.time_ns;
        else if ((out->path_is_cut = legs.count == (size_t)MAX_LEGS * drawing->room))
            break;
        else
            VEC_PUSH(&legs, (Leg){core, from.time_ns});
        at = from;
    }
    for (size_t i = legs.count; i--;) {
        MESSAGE_APPEND(drawing->arena, out, path_cores, legs.at[i].core);
        MESSAGE_APPEND(drawing->arena, out, path_bounds_ms, legs.at[i].start_ns * MS_PER_NS);
    }
    MESSAGE_APPEND(drawing->arena, out, path_bounds_ms, last->time_ns * MS_PER_NS);
    VEC_FREE(&legs);
}
