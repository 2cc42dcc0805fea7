#include "merge/verdict/detectors/detector.h"

#include "proto/message.h"

#define OBSERVATION_SHARE 0.05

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

Podprof__Finding *finding_of_loss(const Analysis *analysis, Podprof__Finding__Kind kind,
                                  Cause cause, Loss loss)
{
    Podprof__Finding *finding = finding_new(analysis, kind, cause, loss.cost_ns);
    finding->pattern = loss.occurrences ? PATTERN(INTERMITTENT) : PATTERN(STEADY);
    finding->evidence->occurrences = loss.occurrences;
    finding->evidence->occurrence_ms = loss.occurrence_ns / NS_PER_MS;
    finding_name_traces(analysis, finding, NULL);
    if (loss.cuts_ns)
        VEC_PUSH(&analysis->grounds->remedies,
                 (Remedy){finding, loss.cuts_ns, analysis->straggler_cuts_ns});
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
