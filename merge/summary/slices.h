/* Overlapping spans of work, and which kind is on top at each moment. */
#pragma once

#include "merge/summary/time_kind.h"
#include "merge/trace/group.h"

typedef struct {
    Span span;
    TimeKind kind;
} Slice;

/* One step's work on the host, or on one GPU. All zeros is none. */
typedef struct {
    VEC(Slice) slices;
    Slice longest;
    Span hull;
    TimeKind highest;
} Work;

static inline bool slice_hides(const Slice *slice, Span span, TimeKind kind)
{
    return span.start_ps >= slice->span.start_ps && span.end_ps <= slice->span.end_ps &&
           kind <= slice->kind;
}

/* Most events lie inside the one before them, or inside the step's longest, and add nothing. */
static inline void work_add(Work *work, Span span, TimeKind kind)
{
    bool any = work->slices.count;
    if (slice_hides(&work->longest, span, kind) ||
        (any && slice_hides(&VEC_LAST(&work->slices), span, kind)))
        return;
    if (span_length(span) > span_length(work->longest.span))
        work->longest = (Slice){span, kind};
    work->hull = any ? span_hull(work->hull, span) : span;
    work->highest = MAX(work->highest, kind);
    VEC_PUSH(&work->slices, (Slice){span, kind});
}

/* Leaves slices that are in order and do not overlap: at each moment, the highest kind. */
void work_flatten(Work *work);

/* Sums by kind the time inside `span` of two flattened works, laid over each other. What neither
 * covers is TIME_UNKNOWN. */
void work_total(const Work *first, const Work *second, Span span, int64_t time_ps[TIME_KIND_COUNT]);
