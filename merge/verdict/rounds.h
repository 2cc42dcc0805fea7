/* Each core's work in each round. A round is a step as its collectives see it: from the end of one
 * step's last collective to the end of the next one's. What a core does not spend waiting in
 * collectives is its work, so the comparison needs no agreement between clocks. */
#pragma once

#include <math.h>

#include "merge/pod/pod.h"

/* In picoseconds. `work` is NaN if the core lacks the round, or any part of it. */
typedef struct {
    double period, wait, work;
    double lateness;  /* work, less the median of the other cores' */
    double peer_wait; /* the median over the other cores */
} Effort;

typedef struct {
    const Pod *pod;
    size_t count, cores;
    Effort *efforts; /* by round, then core */
    bool are_steps;  /* whether round N is Pod.steps' N; else rounds are launches of one program */
    bool have_collectives;
    double period; /* the mean over all efforts */
} Rounds;

Rounds rounds_measure(const Pod *pod, Arena *arena);

static inline Effort *effort_at(const Rounds *rounds, size_t round, size_t core)
{
    return &rounds->efforts[round * rounds->cores + core];
}

/* Whether the core has the round, and some other core has it too. */
static inline bool effort_is_compared(const Effort *effort)
{
    return !isnan(effort->lateness);
}
