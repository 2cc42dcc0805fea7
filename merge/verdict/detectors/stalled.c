/* The job stopped stepping. */
#include "merge/verdict/detectors/detector.h"

static void detect(Analysis *analysis)
{
    const Stall *stall = &analysis->stall;
    if (!stall->silence_ns)
        return;
    /* The silence is spread over the steps that were seen, which ranks it among the others. */
    Podprof__Finding *finding =
        finding_new(analysis, KIND(STALLED), (Cause){CAUSE(UNTRACED), "untraced host code", ""},
                    stall->silence_ns / analysis->graph->rounds);
    finding->cost_share = stall->share;
    finding->evidence->occurrences = 1;
    finding->evidence->occurrence_ms = stall->silence_ns / NS_PER_MS;
    finding_name_traces(analysis, finding, stall->stopped_first);
    finding_report(analysis, finding, true);
}

const Detector stalled_detector = {detect};
