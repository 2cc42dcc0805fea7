/* Finding the cores whose lateness noise would not explain. */
#pragma once

#include "merge/verdict/rounds.h"
#include "proto/podprof/verdict.pb-c.h"

/* A core in a round. */
typedef struct {
    uint32_t round, core;
} Occasion;

typedef struct {
    Podprof__Finding__Pattern pattern;
    /* The rounds to look for the cause in. A moving straggler's are on several cores. */
    Occasion *occasions;
    size_t occasion_count;
    bool *cores; /* which of the pod's are at fault */
    /* Picoseconds per round. */
    double cost, lateness, noise;
    uint32_t rounds_compared, rounds_late;
    /* False if it happened too seldom to be told from chance. */
    bool repeats;
} Straggler;

typedef VEC(Straggler) Stragglers;

/* Those that cost at least `least_share` of a round. The caller frees the array; what it points to
 * lives in `arena`. */
Stragglers stragglers_find(const Rounds *rounds, double least_share, Arena *arena);
