/* Which host slows the job, why, and at what cost. */
#pragma once

#include "merge/pod/pod.h"
#include "proto/podprof/verdict.pb-c.h"

#define DEFAULT_MIN_EFFECT 0.10

typedef struct {
    Podprof__Verdict *message;
    /* By pod step, then trace: how much more the trace's slowest core worked than the median of the
     * other cores, in picoseconds. NaN where that is not known, and NULL for a step that is no
     * round. */
    double **lateness_ps;
} Verdict;

/* `min_effect` is the share of the step that a finding must cost. The result lives in `arena` and
 * borrows from the pod. */
Verdict verdict_reach(const Pod *pod, double min_effect, Arena *arena);
