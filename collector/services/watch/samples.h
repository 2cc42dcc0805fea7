/* Every rank of a job, with what one round of stacks found there. */
#pragma once

#include "proto/line_shares.h"
#include "proto/watch.h"

typedef enum {
    RANK_SAMPLED,
    RANK_UNREAD, /* it runs, as far as is known, and gave no stack */
    RANK_ENDED,
    RANK_HOST_LOST, /* its host fell silent when the steps stopped */
    RANK_ABSENT,    /* no host has reported it */
} RankFate;

typedef struct {
    const char *name;
    RankFate fate;
    const RankStacks *stacks; /* never NULL; unless it is sampled, it has only a problem */
    const RankState *state;   /* never NULL */
} RankSample;

/* In the order of their ranks. */
typedef struct {
    RankSample *at;
    size_t count;
    int64_t begun_at; /* steady time */
} PodSamples;

/* The lines of each, in `arena`. */
static inline LineShares *samples_lines(const PodSamples *samples, Arena *arena)
{
    LineShares *lines = arena_array(arena, LineShares, samples->count);
    for (size_t i = 0; i < samples->count; i++)
        lines[i] = (LineShares){samples->at[i].stacks->lines, samples->at[i].stacks->n_lines};
    return lines;
}
