/* Overlapping spans of work, and which kind is on top at each moment. */
#pragma once

#include "merge/summary/time_kind.h"
#include "merge/trace/steps/group.h"

typedef struct {
    Span span;
    TimeKind kind;
} WorkSpan;

/* One step's work on the host, or on one GPU. All zeros is none. */
typedef struct {
    VEC(WorkSpan) spans;
    WorkSpan longest;
    Span hull;
    TimeKind highest;
} Work;

static inline bool work_span_hides(const WorkSpan *item, Span span, TimeKind kind)
{
    return span.start_ps >= item->span.start_ps && span.end_ps <= item->span.end_ps &&
           kind <= item->kind;
}

/* Most events lie inside the one before them, or inside the step's longest, and add nothing. */
static inline void work_add(Work *work, Span span, TimeKind kind)
{
    bool any = work->spans.count;
    if (work_span_hides(&work->longest, span, kind) ||
        (any && work_span_hides(&VEC_LAST(&work->spans), span, kind)))
        return;
    if (span_length(span) > span_length(work->longest.span))
        work->longest = (WorkSpan){span, kind};
    work->hull = any ? span_hull(work->hull, span) : span;
    work->highest = MAX(work->highest, kind);
    VEC_PUSH(&work->spans, (WorkSpan){span, kind});
}

/* Leaves spans that are in order and do not overlap: at each moment, the highest kind. */
void work_flatten(Work *work);

/* The spans of a flattened work that reach into `span`. The result borrows them. */
Work work_during(const Work *work, Span span);

/* For an array of them from g_new0(). */
void works_flatten(Work *works, size_t count);
void works_free(Work *works, size_t count);

/* Sums by kind the time inside `span` of two flattened works, laid over each other. What neither
 * covers is TIME_UNKNOWN. */
void work_total(const Work *first, const Work *second, Span span, int64_t time_ps[TIME_KIND_COUNT]);
