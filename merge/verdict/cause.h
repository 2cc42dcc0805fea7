/* Names, in the user's words, what a lane spends its time on. Texts belong to the pod or `arena`.
 */
#pragma once

#include "merge/verdict/finding.h"
#include "merge/verdict/suspects.h"

typedef struct {
    Podprof__Finding__CauseKind kind;
    char *name;
    char *where;     /* FILE:LINE, or empty */
    double extra_ns; /* for a suspect: beyond its peers, in each round in which it is late */
    char *advice;    /* NULL for the usual one of its kind */
} Cause;

Cause cause_of_label(const Podprof__Label *label);
Cause cause_of_suspect(const Graph *graph, const Suspect *suspect, Arena *arena);
/* Narrows a wait for input, of that share of the window, to the tf.data stage that explains it, if
 * one does. What the stage takes on `peer`, which may be NULL, does not count. */
Cause cause_within_input(Cause input, double share, const PodTrace *trace, const PodTrace *peer);
