/* Groups ranks by their stacks, and finds those that the others of a hung job wait for. */
#pragma once

#include "collector/services/watch/samples.h"

typedef struct {
    StackGroup **groups; /* largest first */
    size_t count;
    size_t *group_of;      /* by position in the samples */
    size_t *first_of;      /* by group, the position of its first rank */
    const char *shortfall; /* of the first rank on which py-spy could not be used, or "" */
} StackGroups;

/* The result belongs to `arena`, and points into the samples. */
StackGroups groups_make(const PodSamples *samples, Arena *arena);

/* By position in the samples, in `arena`. All are false if the stacks single nobody out. */
bool *groups_find_culprits(const PodSamples *samples, const StackGroups *groups, Arena *arena);

/* Where a rank is held up: its training thread's line, or that of a helper which it waits for and
 * which is elsewhere on other ranks. `lines` are of all the samples. NULL if it gave no stack. */
const LineShare *groups_line_of(const PodSamples *samples, const LineShares *lines,
                                size_t position);
