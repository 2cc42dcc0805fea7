/* Each lane's own time in each round, and cuts that bring it down. Pauses are left out. */
#pragma once

#include "merge/verdict/graph/graph.h"

typedef struct {
    uint32_t segment;
    float time_ns;
} Cut;

typedef VEC(Cut) Cuts;

/* Writes one value for each round. The lane must have marks. */
void own_time_by_round(const Graph *graph, const Lane *lane, double *own_ns);

/* Some rounds of a lane: from `first` up to `end`. */
typedef struct {
    const Lane *lane;
    uint32_t first, end;
    const float *taken_ns; /* by segment of the lane: what other cuts have taken; may be NULL */
} LaneRounds;

typedef struct {
    uint32_t label;  /* in which most of the excess is */
    double extra_ns; /* in that label, for each round */
    bool is_new;     /* the model has none of it */
} Excess;

/* Appends cuts of `total_ns` to the slow rounds, placed where they take longer than the model's. */
Excess own_time_cut_towards(const Graph *graph, LaneRounds slow, LaneRounds model, double total_ns,
                            Cuts *cuts);
/* Appends cuts of one share of all the own time in those rounds. */
void own_time_cut_evenly(const Graph *graph, LaneRounds rounds, double share, Cuts *cuts);
