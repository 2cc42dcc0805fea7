/* The lanes that take longer than their peers, each with the cuts that would mend it. Whether that
 * slows the job is for a replay to say. */
#pragma once

#include "merge/verdict/own_time.h"

/* A delay moves if no one lane has this share of the rounds in which it occurs. */
#define MOVING_BELOW_SHARE 0.70

typedef enum {
    SLOW_STEADILY,
    SLOW_IN_SPIKES,
    SLOW_UNEVENLY, /* every lane varies, so each round has another slowest */
} Slowness;

typedef struct {
    const Lane *lane, *model;
    Slowness slowness;
    Excess excess;
    double extra_ns;    /* in each round in which it is late */
    double noise_ns;    /* the standard error of that */
    bool has_more_work; /* than other stages of its pipeline, to which the cuts move it */
    bool *is_late;      /* by round */
    size_t first_cut, end_cut;
} Suspect;

typedef struct {
    VEC(Suspect) all;
    Cuts cuts;
} Suspects;

/* The suspects point into `arena`. */
Suspects suspects_find(const Graph *graph, Arena *arena);
void suspects_clear(Suspects *suspects);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Suspects, suspects_clear)
