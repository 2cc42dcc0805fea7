/* The stages of pod_timeline_build(), in order. */
#pragma once

#include "merge/report/sections.h"
#include "merge/report/timeline/pod_timeline.h"
#include "merge/report/timeline/strip.h"

#define MS_PER_NS 1e-6

/* A lane that is no host's thread. A CPU has one for each of its XLA devices. */
typedef struct {
    const Lane *lane;
    bool is_named; /* by a finding */
    bool is_drawn;
    uint32_t band;
    float oddness; /* the share of its time that it spends otherwise than its band's mean */
} TimelineCore;

typedef struct {
    const Grounds *grounds;
    const Graph *graph;
    const Podprof__Verdict *verdict;
    Arena *arena;
    PodTimeline *out;
    Window window; /* in which any core was recorded */
    VEC(TimelineCore) cores;
    uint32_t *lane_cores; /* by lane; a host's thread has its first core */
    const Lane *pacer;    /* the core whose rounds are drawn as the steps; NULL without rounds */
    size_t span_count;    /* of all cores; set with the bands */
    unsigned room;        /* how many times the budgets a small pod may take */
} Drawing;

void drawing_name_cores(Drawing *drawing);
void drawing_find_moments(Drawing *drawing);
void drawing_form_bands(Drawing *drawing);
/* Marks at most about `limit` cores as drawn, and at least one of each band. */
void drawing_choose_cores(Drawing *drawing, size_t limit);
void drawing_write_strips(Drawing *drawing);
void drawing_trace_path(Drawing *drawing);

/* Into the findings, followed by the observations. */
static inline const Podprof__Finding *drawing_finding(const Drawing *drawing, size_t position)
{
    const Podprof__Verdict *verdict = drawing->verdict;
    return position < verdict->n_findings ? verdict->findings[position]
                                          : verdict->observations[position - verdict->n_findings];
}
