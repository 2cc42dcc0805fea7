#include "merge/report/timeline/meetings.h"

enum { MAX_MEETINGS = 4000, MAX_ARRIVALS = 20000, MAX_ARRIVALS_OF_ONE = 64 };

uint32_t meetings_add(Meetings *meetings, const Span *span)
{
    const Drawing *drawing = meetings->drawing;
    if (span->meeting == INDEX_NONE || drawing->graph->segments.at[span->meeting].awaited < 2)
        return INDEX_NONE;
    const Segment *segment = &drawing->graph->segments.at[span->meeting];
    uint32_t position = index_add(&meetings->positions, segment->first_point, segment->awaited,
                                  meetings->positions.count);
    if (position >= MAX_MEETINGS * drawing->room)
        return INDEX_NONE;
    if (position == meetings->segments.count)
        VEC_PUSH(&meetings->segments, segment);
    return position;
}

/* Beyond the quota, half of those kept are the last to arrive, and the rest are spread evenly. */
static size_t place_kept(size_t kept, size_t quota, size_t count)
{
    size_t spread = quota - quota / 2;
    return kept < spread ? kept * (count - quota / 2) / spread : count - (quota - kept);
}

static void describe(const Drawing *drawing, const Segment *segment, size_t quota)
{
    const Graph *graph = drawing->graph;
    uint32_t end = segment->first_point + segment->awaited;
    int64_t last_ns = graph->points.at[end - 1].time_ns;
    /* A call that had ended by then was another group's. */
    g_autofree const Point **together = g_new(const Point *, segment->awaited);
    size_t count = 0;
    for (uint32_t i = segment->first_point; i < end - 1; i++) {
        if (graph->call_ends_ns[i] + graph->end_doubt_ns >= last_ns)
            together[count++] = &graph->points.at[i];
    }
    together[count++] = &graph->points.at[end - 1];
    Podprof__PodTimeline__Meeting *out =
        MESSAGE_ADD(drawing->arena, drawing->out, meetings, podprof__pod_timeline__meeting);
    out->first_ms = together[0]->time_ns * MS_PER_NS;
    out->cores = count;
    quota = MIN(quota, count);
    float *row = report_matrix(&out->arrivals, 3 * quota, drawing->arena);
    for (size_t kept = 0; kept < quota; kept++) {
        size_t place = place_kept(kept, quota, count);
        *row++ = drawing->lane_cores[together[place]->lane];
        *row++ = place;
        *row++ = (together[place]->time_ns - together[0]->time_ns) * MS_PER_NS;
    }
}

void meetings_finish(Meetings *meetings)
{
    const Drawing *drawing = meetings->drawing;
    size_t quota = MAX_ARRIVALS * drawing->room / MAX(meetings->segments.count, 1);
    VEC_EACH(segment, &meetings->segments)
        describe(drawing, *segment, MIN(quota, MAX_ARRIVALS_OF_ONE));
    drawing->out->meetings_left_out = meetings->positions.count - meetings->segments.count;
    index_clear(&meetings->positions);
    VEC_FREE(&meetings->segments);
}
