/* Reduces samples of a rank's threads and children, in speedscope's format, to its stack and its
 * lines. */
#pragma once

#include "worker/ranks/ranks.h"

enum { MAX_OTHER_RANKS = 64 };

typedef struct {
    pid_t pid, thread_id;                   /* of the thread that trains */
    pid_t other_ranks[MAX_OTHER_RANKS + 1]; /* which may be its children; ends with 0 */
} SampledRank;

/* Fills the frames, the place and the lines of `out`. False if the text has no sample of the
 * training thread. It touches nothing else, so it may run on any thread. */
bool samples_reduce(const char *text, size_t size, const SampledRank *rank, Arena *arena,
                    RankStacks *out);
