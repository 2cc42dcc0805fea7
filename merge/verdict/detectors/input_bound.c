/* Every host waits for its input, or for copying it to the device. */
#include "merge/verdict/detectors/detector.h"

#define INPUT_KINDS (1 << LABEL(INPUT) | 1 << LABEL(COPY))

static bool is_input(const Graph *graph, G_GNUC_UNUSED const Lane *lane, const Segment *segment,
                     G_GNUC_UNUSED const void *context)
{
    return (INPUT_KINDS >> segment_kind(graph, segment) & 1) && !segment->in_pause;
}

static void detect(Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    uint32_t label = analysis_largest_label(analysis, INPUT_KINDS);
    if (label == INDEX_NONE)
        return;
    Cause cause = cause_of_label(graph->labels.at[label].label);
    VEC_EACH(trace, &graph->pod->traces) {
        char *stage = cause.kind == CAUSE(INPUT) ? cause_slowest_stage(trace, NULL) : NULL;
        if (stage)
            cause = (Cause){CAUSE(TF_DATA_STAGE), stage, cause.where};
    }
    Loss loss = analysis_price(analysis, is_input, NULL);
    finding_report(analysis, finding_of_loss(analysis, KIND(INPUT_BOUND), cause, loss), true);
}

const Detector input_bound_detector = {detect, .needs_rounds = true};
