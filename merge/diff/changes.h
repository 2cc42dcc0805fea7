/* The diff's lists: breakdown, ops and kernels. */
#pragma once

#include "merge/diff/diff.h"

#define PS_PER_MS 1e9

/* diff->per_step must be set. */
void diff_list_changes(Podprof__Diff *diff, const Pod *const pods[RUN_COUNT], Arena *arena);
