/* Every host waits for its input, or for copying it to the device. */
#include "merge/verdict/detectors/detector.h"

#define INPUT_KINDS (1 << LABEL(INPUT) | 1 << LABEL(COPY))

static bool is_input(const Graph *graph, G_GNUC_UNUSED const Lane *lane, const Segment *segment,
                     G_GNUC_UNUSED const void *context)
{
    return (INPUT_KINDS >> segment_kind(graph, segment) & 1) && !segment->in_pause;
}

static double pipeline_wait_ps(const PodTrace *trace)
{
    double total_ps = 0;
    for (size_t i = 0; i < trace->profile->n_stages; i++)
        total_ps += trace->profile->stages[i]->blocking_ps;
    return total_ps;
}

/* The one that waits least for its pipeline, since any other may be a straggler. */
static const PodTrace *typical_trace(const Graph *graph)
{
    const PodTrace *least = graph->pod->traces.at;
    VEC_EACH(trace, &graph->pod->traces) {
        if (trace->profile->n_stages &&
            (!least->profile->n_stages || pipeline_wait_ps(trace) < pipeline_wait_ps(least)))
            least = trace;
    }
    return least;
}

static void detect(Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    uint32_t label = analysis_largest_label(analysis, INPUT_KINDS);
    if (label == INDEX_NONE)
        return;
    Cause cause =
        cause_within_input(cause_of_label(graph->labels.at[label].label),
                           analysis->budget.label_shares[label], typical_trace(graph), NULL);
    Loss loss = analysis_price(analysis, is_input, NULL);
    finding_report(analysis, finding_of_loss(analysis, KIND(INPUT_BOUND), cause, loss), true);
}

const Detector input_bound_detector = {detect, .needs_rounds = true};
