/* The ranks and lines that a slowdown's samples point to. */
#pragma once

#include "collector/services/watch/samples.h"

typedef struct {
    char *name;
    LineShare *line;
    double excess; /* a share of the step */
} Suspect;

typedef struct Suspects {
    Suspect *at; /* against their peers, the clearest first */
    size_t count, ranks_sampled;
    /* Ranks with a thread or child at a line that is new. One that holds the GIL slows every line.
     */
    Suspect *helpers;
    size_t helper_count;
    Suspect common; /* against the past, on most ranks; it has no name, and may have no line */
    const char *shortfall; /* as in RankStacks */
} Suspects;

/* Each rank's name to its LineShares. The caller owns the table, and `arena` its contents. */
GHashTable *slow_lines_make_baseline(const PodSamples *samples, Arena *arena);

/* `lost_share` is how much of the present step is new. `baseline` may be NULL. All is copied. */
Suspects *slow_lines_find(const PodSamples *samples, GHashTable *baseline, double lost_share,
                          Arena *arena);
