#include "merge/verdict/detectors/detector.h"

#include "merge/verdict/graph/replay.h"
#include "proto/message.h"

#define OBSERVATION_SHARE 0.05
/* What takes no lane this share of an observation's cost is not worth a replay. */
#define NEGLIGIBLE_SHARE 0.25

Podprof__Finding *finding_new(const Analysis *analysis, Podprof__Finding__Kind kind, Cause cause,
                              double cost_ns)
{
    Podprof__Finding *finding = MESSAGE_NEW(analysis->arena, podprof__finding);
    finding->kind = kind;
    finding->cause = cause.name;
    finding->cause_kind = cause.kind;
    finding->where = cause.where;
    finding->next_step = cause.advice ?: "";
    finding->cost_ms_per_step = cost_ns / NS_PER_MS;
    finding->cost_share = MIN(cost_ns / analysis->graph->step_ns, 1);
    finding->evidence = MESSAGE_NEW(analysis->arena, podprof__evidence);
    finding->evidence->steps_compared = analysis->graph->rounds;
    finding->evidence->cause_extra_ms = cause.extra_ns / NS_PER_MS;
    return finding;
}

void finding_name_traces(const Analysis *analysis, Podprof__Finding *finding, const bool *chosen)
{
    const Pod *pod = analysis->graph->pod;
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
    VEC_EACH(trace, &pod->traces) {
        if (chosen ? !chosen[trace - pod->traces.at] : trace->first_core == trace->end_core)
            continue;
        MESSAGE_APPEND(analysis->arena, finding, traces, trace->name);
        const Podprof__TraceRecord *record = trace->input->record;
        if (chosen && record && record->node[0] && g_hash_table_add(nodes, record->node))
            MESSAGE_APPEND(analysis->arena, finding, nodes, record->node);
    }
}

double analysis_least_cost_ns(const Analysis *analysis)
{
    return MIN(OBSERVATION_SHARE, analysis->out->min_effect) * analysis->graph->step_ns;
}

bool finding_report(Analysis *analysis, Podprof__Finding *finding, bool is_certain)
{
    if (finding->cost_share <= 0)
        return false;
    bool is_finding = is_certain && finding->cost_share >= analysis->out->min_effect;
    if (is_finding)
        MESSAGE_APPEND(analysis->arena, analysis->out, findings, finding);
    else if (finding->cost_ms_per_step * NS_PER_MS >= analysis_least_cost_ns(analysis))
        MESSAGE_APPEND(analysis->arena, analysis->out, observations, finding);
    return is_finding;
}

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

Loss analysis_price(const Analysis *analysis, SegmentFilter *is_lost, const void *context)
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
    return loss_over_periods(graph, is_lossy,
                             replay_gain_ns(graph, cuts_ns) - analysis->straggler_gain_ns);
}

Podprof__Finding *finding_of_loss(const Analysis *analysis, Podprof__Finding__Kind kind,
                                  Cause cause, Loss loss)
{
    Podprof__Finding *finding = finding_new(analysis, kind, cause, loss.cost_ns);
    finding->pattern = loss.occurrences ? PATTERN(INTERMITTENT) : PATTERN(STEADY);
    finding->evidence->occurrences = loss.occurrences;
    finding->evidence->occurrence_ms = loss.occurrence_ns / NS_PER_MS;
    finding_name_traces(analysis, finding, NULL);
    return finding;
}

uint32_t analysis_largest_label(const Analysis *analysis, uint32_t kinds)
{
    const double *shares = analysis->budget.label_shares;
    uint32_t largest = INDEX_NONE;
    for (uint32_t i = 0; i < analysis->graph->labels.count; i++) {
        if ((kinds >> analysis->graph->labels.at[i].label->kind & 1) &&
            (largest == INDEX_NONE || shares[i] > shares[largest]))
            largest = i;
    }
    return largest;
}
