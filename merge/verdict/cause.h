/* Where a straggler spends the time that its peers do not. */
#pragma once

#include "merge/verdict/stragglers.h"

typedef struct {
    Podprof__Finding__CauseKind kind;
    char *name;
    /* Picoseconds per step beyond the peers': in the cause, and in all that was traced. */
    double extra, all_extra;
} Cause;

/* The name lives in `arena` or in the pod. */
Cause cause_find(const Rounds *rounds, const Straggler *straggler, Arena *arena);

/* The tf.data stage that holds up this trace most, beyond what it does on the traces that are not
 * `excused`, or on none if that is NULL. NULL if the trace has no tf.data. */
char *cause_slowest_stage(const Pod *pod, const PodTrace *trace, const bool *excused);
