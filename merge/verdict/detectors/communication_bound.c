/* Much of the step is transfer: the part of a collective after the last core has arrived. */
#include "merge/verdict/detectors/detector.h"

#define BOUND_SHARE 0.50
/* With no slow host or link to blame, this is too much to call the job healthy. */
#define NOTABLE_SHARE 0.30

static bool is_transfer(const Graph *graph, G_GNUC_UNUSED const Lane *lane, const Segment *segment,
                        G_GNUC_UNUSED const void *context)
{
    return segment_kind(graph, segment) == LABEL(MEETING) && !segment->in_pause;
}

/* A trace without devices in a pod that has them, such as a data server's, is in no collective. */
static bool lacks_participant(const Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    size_t bystanders = 0;
    VEC_EACH(trace, &graph->pod->traces)
        bystanders += trace->first_core == trace->end_core &&
                      !graph->traces[trace - graph->pod->traces.at].ledger->device_missing &&
                      !graph->traces[trace - graph->pod->traces.at].ledger->cut_short;
    return analysis->out->n_missing > bystanders;
}

static void detect(Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    Podprof__Verdict *out = analysis->out;
    Loss loss = analysis_price(analysis, is_transfer, NULL);
    /* Uneven work may take part of the transfer's place, so the cost can be the smaller. */
    double share = MAX(loss.cost_ns / graph->step_ns, analysis->budget.shares[PART_COMMUNICATION]);
    if (out->n_findings ? loss.cost_ns <= BOUND_SHARE * graph->step_ns : share <= NOTABLE_SHARE)
        return;
    /* Waiting for a host that is not here looks like transfer. */
    if (lacks_participant(analysis)) {
        if (!out->n_findings && loss.cost_ns > BOUND_SHARE * graph->step_ns)
            out->cannot_tell =
                arena_printf(analysis->arena,
                             "every host that is here waits in collectives for %.0f%% of the step "
                             "or more, perhaps for one that is missing",
                             100 * loss.cost_ns / graph->step_ns);
        return;
    }
    uint32_t label = analysis_largest_label(analysis, 1 << LABEL(MEETING));
    Podprof__Finding *finding = finding_of_loss(
        analysis, KIND(COMMUNICATION_BOUND), cause_of_label(graph->labels.at[label].label), loss);
    finding->evidence->wait_ms = finding->cost_ms_per_step;
    finding_report(analysis, finding, true);
}

const Detector communication_bound_detector = {detect, .needs_rounds = true,
                                               .compares_hosts = true};
