/* A detector looks for one kind of finding, prices it by replay, and reports it. */
#pragma once

#include "merge/verdict/cause.h"
#include "merge/verdict/grounds.h"

#define NS_PER_MS 1e6

typedef struct {
    const Graph *graph;
    Arena *arena;
    Stall stall;
    Budget budget;
    Podprof__Verdict *out;
    /* The cuts that mend the stragglers, by segment, and their gain. What all hosts lose is priced
     * on top of these, since a straggler would hide it. */
    float *straggler_cuts_ns;
    double straggler_gain_ns;
    Grounds *grounds; /* a detector adds the remedy of each finding */
} Analysis;

typedef struct {
    void (*detect)(Analysis *analysis);
    bool needs_rounds;
    bool compares_hosts; /* and so does not run if Verdict.cannot_tell is set */
} Detector;

extern const Detector stalled_detector, straggler_detector, slow_link_detector,
    communication_bound_detector, input_bound_detector, overhead_detector;

Podprof__Finding *finding_new(const Analysis *analysis, Podprof__Finding__Kind kind, Cause cause,
                              double cost_ns);
/* Names the traces that are marked in `chosen`, with their machines, or else all that have cores.
 */
void finding_name_traces(const Analysis *analysis, Podprof__Finding *finding, const bool *chosen);
/* Makes it a finding, an observation or nothing, by its cost. True for the first. */
bool finding_report(Analysis *analysis, Podprof__Finding *finding, bool is_certain);
/* The least cost of an observation. */
double analysis_least_cost_ns(const Analysis *analysis);

typedef bool SegmentFilter(const Graph *graph, const Lane *lane, const Segment *segment,
                           const void *context);

/* What all hosts lose in some of their segments. */
typedef struct {
    double cost_ns;       /* for each step, over whole periods if it comes back at a regular pace */
    uint32_t occurrences; /* 0 if it is in most steps */
    double occurrence_ns;
    const float *cuts_ns; /* in the grounds; NULL if the cost is too small to report */
} Loss;

Loss analysis_price(const Analysis *analysis, SegmentFilter *is_lost, const void *context);
/* Also counts how much longer the work takes when it first runs, with nothing tuned or cached. */
Loss analysis_price_compiling(const Analysis *analysis, SegmentFilter *is_lost,
                              const void *context);
Podprof__Finding *finding_of_loss(const Analysis *analysis, Podprof__Finding__Kind kind,
                                  Cause cause, Loss loss);
/* The label with the largest share of the budget among those kinds, given as bits. */
uint32_t analysis_largest_label(const Analysis *analysis, uint32_t kinds);

/* `happens` has a flag for each round. */
Loss loss_over_periods(const Graph *graph, const bool *happens, double gain_ns);
