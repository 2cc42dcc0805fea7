/* What changed from run A to run B. */
#pragma once

#include "merge/pod/pod.h"
#include "proto/podprof/diff.pb-c.h"

enum { RUN_A, RUN_B, RUN_COUNT };

/* The result lives in `arena` and borrows from the pods. `fail_over` is the share by which the step
 * may grow, or NULL for no gate. */
Podprof__Diff *diff_runs(const Pod *const pods[RUN_COUNT], const double *fail_over, Arena *arena);
