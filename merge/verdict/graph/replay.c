/* A replay keeps, for each segment, how much earlier it ends. With no cuts that is 0 everywhere. */
#include "merge/verdict/graph/replay.h"

#include <math.h>

#include "merge/verdict/graph/stages.h"

typedef struct {
    const Graph *graph;
    const float *cuts_ns; /* or NULL */
    double *gains_ns;
    uint32_t *next; /* for each lane, the first segment not yet replayed */
    /* For each lane, the cuts of the segments that run beside its work and come just before that.
     */
    double *beside_cuts_ns;
    /* By point: the latest new time in its list up to it, and, at a list's first, how many of the
     * list have been replayed. */
    double *latest_ns;
    uint32_t *passed;
    VEC(uint32_t) unfinished; /* lanes */
} Replay;

static Replay replay_new(const Graph *graph, const float *cuts_ns)
{
    Replay replay = {graph,
                     cuts_ns,
                     g_new0(double, graph->segments.count + 1),
                     g_new(uint32_t, graph->lanes.count + 1),
                     g_new0(double, graph->lanes.count + 1),
                     g_new(double, graph->points.count + 1),
                     g_new0(uint32_t, graph->points.count + 1)};
    for (uint32_t lane = 0; lane < graph->lanes.count; lane++) {
        replay.next[lane] = graph->lanes.at[lane].first + 1;
        VEC_PUSH(&replay.unfinished, lane);
    }
    return replay;
}

static void replay_clear(Replay *replay)
{
    g_free(replay->gains_ns);
    g_free(replay->next);
    g_free(replay->beside_cuts_ns);
    g_free(replay->latest_ns);
    g_free(replay->passed);
    VEC_FREE(&replay->unfinished);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Replay, replay_clear)

static inline double cut_ns(const Replay *replay, uint32_t segment)
{
    if (!replay->cuts_ns || !replay->cuts_ns[segment])
        return 0;
    return MIN((double)replay->cuts_ns[segment],
               (double)segment_own_ns(&replay->graph->segments.at[segment]));
}

/* A cut is spread evenly over its segment's own time. */
static inline double gain_at(const Replay *replay, const Point *point)
{
    const Segment *segment = &replay->graph->segments.at[point->segment];
    double gain_ns = replay->gains_ns[point->segment];
    int64_t rest_ns = MIN(segment->end_ns - point->time_ns, segment_own_ns(segment));
    return rest_ns > 0
               ? gain_ns - cut_ns(replay, point->segment) * rest_ns / segment_own_ns(segment)
               : gain_ns;
}

/* Returns whether all that the segment waits for has been replayed. */
static inline bool pass_points(Replay *replay, const Segment *segment)
{
    uint32_t *passed = &replay->passed[segment->first_point];
    for (; *passed < segment->awaited; ++*passed) {
        uint32_t i = segment->first_point + *passed;
        const Point *point = &replay->graph->points.at[i];
        if (replay->next[point->lane] <= point->segment)
            return false;
        double time_ns = point->time_ns - gain_at(replay, point);
        replay->latest_ns[i] = *passed ? MAX(replay->latest_ns[i - 1], time_ns) : time_ns;
    }
    return true;
}

/* When the lane's own work lets the segment begin. */
static inline double free_ns(const Replay *replay, uint32_t position)
{
    const Segment *segments = replay->graph->segments.at;
    uint32_t last = position - 1;
    double time_ns = segments[last].end_ns - replay->gains_ns[last];
    if (G_LIKELY(!segments[last].runs_beside) || segments[position].runs_beside)
        return time_ns;
    while (segments[last].runs_beside)
        last--;
    return MAX(time_ns, segments[last].end_ns - replay->gains_ns[last]);
}

/* Collectives that are in flight together hide one another, and only the first to be awaited has
 * the time as its own. What is cut from that one comes off the transfer that it hides too. */
static double hidden_cut_ns(const Replay *replay, uint32_t lane, uint32_t position)
{
    const Segment *segment = &replay->graph->segments.at[position];
    if (!segment->runs_beside || !segment->awaited)
        return 0;
    const Point *last = &replay->graph->points.at[segment->first_point + segment->awaited - 1];
    int64_t hidden_ns = MAX(segment->ready_ns - last->time_ns, 0), own_ns = segment_own_ns(segment);
    double share = own_ns ? cut_ns(replay, position) / (double)own_ns : 1;
    return share * MIN((double)hidden_ns, replay->beside_cuts_ns[lane]);
}

/* Returns whether the lane moved. */
static bool advance(Replay *replay, uint32_t lane)
{
    const Graph *graph = replay->graph;
    uint32_t *next = &replay->next[lane], before = *next;
    for (; *next < graph->lanes.at[lane].end; ++*next) {
        const Segment *segment = &graph->segments.at[*next];
        double ready_ns = free_ns(replay, *next);
        if (segment->awaited) {
            if (!pass_points(replay, segment))
                break;
            uint32_t last = segment->first_point + segment->awaited - 1;
            int64_t skew_ns = MAX(graph->points.at[last].time_ns - segment->end_ns, 0);
            ready_ns =
                segment->runs_beside
                    ? segment->ready_ns - (graph->points.at[last].time_ns - replay->latest_ns[last])
                    : MAX(ready_ns, replay->latest_ns[last] - skew_ns);
        }
        double own_cut_ns = cut_ns(replay, *next);
        replay->gains_ns[*next] =
            segment->ready_ns - ready_ns + own_cut_ns + hidden_cut_ns(replay, lane, *next);
        replay->beside_cuts_ns[lane] =
            segment->runs_beside ? replay->beside_cuts_ns[lane] + own_cut_ns : 0;
    }
    return *next != before;
}

/* Goes on until every lane has ended or waits in a circle. */
static void advance_all(Replay *replay)
{
    for (bool moved = true; moved;) {
        size_t kept = 0;
        moved = false;
        VEC_EACH(lane, &replay->unfinished) {
            moved |= advance(replay, *lane);
            if (replay->next[*lane] < replay->graph->lanes.at[*lane].end)
                replay->unfinished.at[kept++] = *lane;
        }
        replay->unfinished.count = kept;
    }
}

static Segment *stuck_segment(const Replay *replay, uint32_t lane)
{
    return &replay->graph->segments.at[replay->next[lane]];
}

static const Point *awaited_point(const Replay *replay, uint32_t lane)
{
    uint32_t first = stuck_segment(replay, lane)->first_point;
    return &replay->graph->points.at[first + replay->passed[first]];
}

static int64_t look_ahead_ns(const Replay *replay, uint32_t lane)
{
    return awaited_point(replay, lane)->time_ns - stuck_segment(replay, lane)->end_ns;
}

/* The lane of a circle whose link looks furthest ahead. Only a link to a later moment can close
 * one. */
static uint32_t find_weakest_link(const Replay *replay, uint32_t lane)
{
    uint32_t weakest = lane;
    for (uint32_t other = lane; (other = awaited_point(replay, other)->lane) != lane;)
        weakest = look_ahead_ns(replay, other) > look_ahead_ns(replay, weakest) ? other : weakest;
    return weakest;
}

/* Every stuck lane waits for one other, so following those leads into a circle. Gives the lists of
 * points at which circles are to be cut, each with the lane of its weakest link. */
static Index find_circles(const Replay *replay, size_t *walks, size_t *walk)
{
    Index lists = {0};
    size_t first_walk = *walk + 1;
    VEC_EACH(start, &replay->unfinished) {
        uint32_t lane = *start;
        for (++*walk; walks[lane] < first_walk; lane = awaited_point(replay, lane)->lane)
            walks[lane] = *walk;
        if (walks[lane] != *walk)
            continue;
        lane = find_weakest_link(replay, lane);
        index_add(&lists, stuck_segment(replay, lane)->first_point, 0, lane);
    }
    return lists;
}

/* All who look ahead to the same point are cut together, or a large pod would take a pass each. */
void graph_cut_circles(Graph *graph)
{
    g_auto(Replay) replay = replay_new(graph, NULL);
    g_autofree size_t *walks = g_new0(size_t, graph->lanes.count + 1); /* the last to pass a lane */
    size_t walk = 0;
    for (advance_all(&replay); replay.unfinished.count; advance_all(&replay)) {
        g_auto(Index) lists = find_circles(&replay, walks, &walk);
        VEC_EACH(lane, &replay.unfinished) {
            Segment *stuck = stuck_segment(&replay, *lane);
            uint32_t weakest = index_find(&lists, stuck->first_point, 0);
            if (weakest == *lane || (weakest != INDEX_NONE && look_ahead_ns(&replay, *lane) >= 0))
                segment_await(graph, stuck, stuck->first_point, replay.passed[stuck->first_point]);
        }
    }
}

static double lane_gain_ns(const Replay *replay, const Lane *lane)
{
    return gain_at(replay, &lane->marks[replay->graph->rounds]) - gain_at(replay, &lane->marks[0]);
}

/* The job is as slow as its slowest cores. Others, which do not meet them, limit the gain. */
double replay_gain_ns(const Graph *graph, const float *cuts_ns)
{
    g_auto(Replay) replay = replay_new(graph, cuts_ns);
    advance_all(&replay);
    double total_ns = 0, most_ns = 0, lanes = 0, limit_ns = INFINITY;
    VEC_EACH(lane, &graph->lanes) {
        if (!lane->marks || lane_is_host(lane))
            continue;
        double gain_ns = lane_gain_ns(&replay, lane);
        if (graph->is_coupled ? lane->is_apart : !lane_keeps_pace(graph, lane)) {
            double lead_ns = graph->step_ns * graph->rounds - lane_rounds_ns(graph, lane);
            limit_ns = MIN(limit_ns, lead_ns + gain_ns);
            continue;
        }
        total_ns += gain_ns;
        most_ns = MAX(most_ns, gain_ns);
        lanes++;
    }
    return MIN(graph->is_coupled ? total_ns / lanes : most_ns, limit_ns) / graph->rounds;
}

double *replay_segment_gains_ns(const Graph *graph, const float *cuts_ns)
{
    g_auto(Replay) replay = replay_new(graph, cuts_ns);
    advance_all(&replay);
    return g_steal_pointer(&replay.gains_ns);
}

int64_t replay_time_ns(const Graph *graph, const float *cuts_ns, double *gains_ns,
                       const Point *point)
{
    return point->time_ns - llround(gain_at(&(Replay){graph, cuts_ns, gains_ns}, point));
}
