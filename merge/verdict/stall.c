#include "merge/verdict/stall.h"

/* Shorter silence may be an event that the window's end cut off. */
#define LONGEST_STEPS 2
#define WINDOW_SHARE 0.25
/* Hosts that stop closer together than this share of a step cannot be told apart. */
#define CLEAR_LEAD 0.25

/* The longest step, or else the longest that anything took or paused. */
static int64_t longest_period_ns(const Graph *graph)
{
    int64_t longest_ns = 0;
    VEC_EACH(lane, &graph->lanes) {
        if (lane_is_host(lane))
            continue;
        for (uint32_t round = 0; lane->marks && round < graph->rounds; round++)
            longest_ns =
                MAX(longest_ns, lane->marks[round + 1].time_ns - lane->marks[round].time_ns);
        for (uint32_t i = lane->first + 2; i < lane->end; i++)
            longest_ns =
                MAX(longest_ns, graph->segments.at[i].end_ns - graph->segments.at[i - 1].end_ns);
    }
    return longest_ns;
}

static int64_t last_work_ns(const Graph *graph, uint32_t trace)
{
    int64_t last_ns = INT64_MIN;
    for (uint32_t i = graph->traces[trace].first_core; i < graph->traces[trace].end_core; i++)
        last_ns = MAX(last_ns, graph->segments.at[graph->lanes.at[i].end - 1].end_ns);
    return last_ns;
}

static int64_t last_launch_ns(const Graph *graph, uint32_t trace)
{
    const Podprof__Ledger *ledger = graph->traces[trace].ledger;
    int64_t start_ns = graph->pod->traces.at[trace].shift_ps / PS_PER_NS;
    for (size_t i = 0; i + 1 < ledger->n_launch_gaps_ns; i++)
        start_ns += ledger->launch_gaps_ns[i];
    return ledger->n_launch_gaps_ns ? start_ns : last_work_ns(graph, trace);
}

typedef int64_t LastMoment(const Graph *graph, uint32_t trace);

/* Names the silent traces whose last moment is clearly before most others'. */
static bool name_earliest(const Graph *graph, LastMoment *last, double lead_ns, Stall *stall)
{
    size_t count = graph->pod->traces.count, early = 0, others = 0;
    int64_t earliest_ns = INT64_MAX;
    for (uint32_t i = 0; i < count; i++)
        earliest_ns = stall->is_silent[i] ? MIN(earliest_ns, last(graph, i)) : earliest_ns;
    for (uint32_t i = 0; i < count; i++) {
        stall->stopped_first[i] = stall->is_silent[i] && last(graph, i) - earliest_ns <= lead_ns;
        early += stall->stopped_first[i];
        others += !stall->stopped_first[i] && last_work_ns(graph, i) != INT64_MIN;
    }
    if (others < early)
        memset(stall->stopped_first, 0, count * sizeof(bool));
    return others >= early;
}

Stall stall_find(const Graph *graph, Arena *arena)
{
    size_t count = graph->pod->traces.count;
    Stall stall = {0, 0, arena_array(arena, bool, count), arena_array(arena, bool, count)};
    int64_t period_ns = longest_period_ns(graph);
    for (uint32_t i = 0; i < count && graph->rounds; i++) {
        const Podprof__Ledger *ledger = graph->traces[i].ledger;
        int64_t last_ns = last_work_ns(graph, i);
        if (last_ns == INT64_MIN || ledger->events_dropped || ledger->end_ns <= 0)
            continue;
        double silence_ns = recording_end_ns(graph, i) - last_ns;
        stall.is_silent[i] =
            silence_ns > MAX(LONGEST_STEPS * (double)period_ns, WINDOW_SHARE * ledger->end_ns);
        if (stall.is_silent[i] && (!stall.silence_ns || silence_ns < stall.silence_ns)) {
            stall.silence_ns = silence_ns;
            stall.share = silence_ns / ledger->end_ns;
        }
    }
    /* A launch that never returns is not recorded, but the work that it began is. */
    double lead_ns = CLEAR_LEAD * graph->step_ns;
    if (stall.silence_ns && !name_earliest(graph, last_launch_ns, lead_ns, &stall))
        name_earliest(graph, last_work_ns, lead_ns, &stall);
    return stall;
}
