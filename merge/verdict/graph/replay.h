/* What the job would gain if some of its time were taken out. */
#pragma once

#include "merge/verdict/graph/graph.h"

/* `cuts_ns` has, for each segment, how much to take from its own time; less than 0 adds to it.
 * Returns how much shorter the mean step becomes. The graph must have rounds. */
double replay_gain_ns(const Graph *graph, const float *cuts_ns);

/* The same replay, but it gives how much earlier each segment ends. The caller frees that. */
double *replay_segment_gains_ns(const Graph *graph, const float *cuts_ns);
/* When a point is reached in the replay that gave `gains_ns`. */
int64_t replay_time_ns(const Graph *graph, const float *cuts_ns, double *gains_ns,
                       const Point *point);
