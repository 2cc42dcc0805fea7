/* The diff's lists: budget, breakdown, ops and kernels. */
#pragma once

#include "merge/diff/diff.h"
#include "proto/podprof/verdict.pb-c.h"

#define PS_PER_MS 1e9

/* For both, diff->per_step must be set. */
void diff_list_budget(Podprof__Diff *diff, const Podprof__Verdict *const verdicts[RUN_COUNT],
                      Arena *arena);
void diff_list_changes(Podprof__Diff *diff, const Pod *const pods[RUN_COUNT], Arena *arena);
