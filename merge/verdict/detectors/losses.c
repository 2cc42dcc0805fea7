/* Prices what all hosts lose, in every step or in some. */
#include "merge/verdict/detectors/detector.h"
#include "merge/verdict/graph/replay.h"

/* What takes no lane this share of an observation's cost is not worth a replay. */
#define NEGLIGIBLE_SHARE 0.25

Loss loss_over_periods(const Graph *graph, const bool *happens, double gain_ns)
{
    uint32_t rounds = graph->rounds, present = 0, count = 0, first = 0, last = 0, longest_gap = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        present += happens[round];
        if (!happens[round] || (round && happens[round - 1]))
            continue;
        longest_gap = count ? MAX(longest_gap, round - last) : 0;
        first = count++ ? first : round;
        last = round;
    }
    if (!count || present * 3 >= rounds * 2)
        return (Loss){gain_ns};
    Loss loss = {gain_ns, count, gain_ns * rounds / count};
    /* The rounds at the edges may be without the pause that comes before or after them. */
    bool is_regular = count > 1 && longest_gap * (count - 1) == last - first &&
                      first <= longest_gap && rounds - last <= longest_gap + 1;
    if (is_regular)
        loss.cost_ns = loss.occurrence_ns / longest_gap;
    return loss;
}

/* A round has the loss if it has a good part of what the worst round has. */
static bool *find_lossy_rounds(const Graph *graph, const float *cuts_ns, const float *base_ns)
{
    g_autofree double *lost_ns = g_new0(double, graph->rounds);
    double most_ns = 0;
    VEC_EACH(lane, &graph->lanes) {
        for (uint32_t round = 0; lane->marks && round < graph->rounds; round++) {
            const Point *from = &lane->marks[round], *to = from + 1;
            for (uint32_t i = from->segment; i <= to->segment; i++) {
                const Segment *segment = &graph->segments.at[i];
                if (cuts_ns[i] != base_ns[i])
                    lost_ns[round] +=
                        overlap_ns(segment->ready_ns, segment->end_ns, from->time_ns, to->time_ns);
            }
            most_ns = MAX(most_ns, lost_ns[round]);
        }
    }
    bool *is_lossy = g_new(bool, graph->rounds);
    for (uint32_t round = 0; round < graph->rounds; round++)
        is_lossy[round] = lost_ns[round] * 4 > most_ns;
    return is_lossy;
}

static double work_ns(const Graph *graph, const Lane *lane, uint32_t round, uint32_t position)
{
    const Segment *segment = &graph->segments.at[position];
    return segment_kind(graph, segment) != LABEL(WORK) || segment->in_pause
               ? 0
               : overlap_ns(segment->ready_ns, segment->end_ns, lane->marks[round].time_ns,
                            lane->marks[round + 1].time_ns);
}

static double round_work_ns(const Graph *graph, const Lane *lane, uint32_t round)
{
    double total_ns = 0;
    for (uint32_t i = lane->marks[round].segment; i <= lane->marks[round + 1].segment; i++)
        total_ns += work_ns(graph, lane, round, i);
    return total_ns;
}

/* The round after is the yardstick, since it most likely has the same shapes. */
static void cut_cold_work(const Graph *graph, const bool *is_lossy, float *cuts_ns)
{
    VEC_EACH(lane, &graph->lanes) {
        for (uint32_t round = 0; lane->marks && round + 1 < graph->rounds; round++) {
            if (!is_lossy[round] || is_lossy[round + 1])
                continue;
            double cold_ns = round_work_ns(graph, lane, round),
                   warm_ns = round_work_ns(graph, lane, round + 1);
            for (uint32_t i = lane->marks[round].segment;
                 cold_ns > warm_ns && i <= lane->marks[round + 1].segment; i++) {
                double cut_ns = work_ns(graph, lane, round, i) * (1 - warm_ns / cold_ns);
                cuts_ns[i] = cut_ns > 0 ? MAX(cuts_ns[i], cut_ns) : cuts_ns[i];
            }
        }
    }
}

static Loss price(const Analysis *analysis, SegmentFilter *is_lost, const void *context,
                  bool with_cold_work)
{
    const Graph *graph = analysis->graph;
    const float *base_ns = analysis->straggler_cuts_ns;
    g_autofree float *cuts_ns = g_memdup2(base_ns, graph->segments.count * sizeof *base_ns);
    int64_t most_ns = 0;
    VEC_EACH(lane, &graph->lanes) {
        int64_t lost_ns = 0;
        LANE_EACH(segment, graph, lane) {
            if (!is_lost(graph, lane, segment, context))
                continue;
            cuts_ns[segment - graph->segments.at] = segment_own_ns(segment);
            lost_ns += segment_own_ns(segment);
        }
        most_ns = MAX(most_ns, lost_ns);
    }
    if (most_ns <= NEGLIGIBLE_SHARE * analysis_least_cost_ns(analysis) * graph->rounds)
        return (Loss){0};
    g_autofree bool *is_lossy = find_lossy_rounds(graph, cuts_ns, base_ns);
    if (with_cold_work)
        cut_cold_work(graph, is_lossy, cuts_ns);
    Loss loss = loss_over_periods(graph, is_lossy,
                                  replay_gain_ns(graph, cuts_ns) - analysis->straggler_gain_ns);
    if (loss.cost_ns >= analysis_least_cost_ns(analysis))
        loss.cuts_ns = grounds_copy_cuts(analysis->grounds, cuts_ns);
    return loss;
}

Loss analysis_price(const Analysis *analysis, SegmentFilter *is_lost, const void *context)
{
    return price(analysis, is_lost, context, false);
}

Loss analysis_price_compiling(const Analysis *analysis, SegmentFilter *is_lost, const void *context)
{
    return price(analysis, is_lost, context, true);
}
