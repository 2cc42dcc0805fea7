/* A core's time as the budget counts it: its idle time goes to what its host was doing. Times are
 * nanoseconds on the pod's clock. */
#pragma once

#include "merge/verdict/grounds.h"

/* It begins where the span before it ends. */
typedef struct {
    int64_t end_ns;
    BudgetPart part;
    uint32_t label;   /* into Graph.labels */
    uint32_t meeting; /* the segment, if the span is in a collective; else INDEX_NONE */
} Span;

/* All zeros is the empty strip. */
typedef struct {
    int64_t start_ns;
    VEC(Span) spans;
} Strip;

/* A replay's cuts, and what replay_segment_gains_ns() gave for them. */
typedef struct {
    const float *cuts_ns;
    double *gains_ns;
} Replayed;

/* Replaces the strip's spans. `replayed` is NULL for what happened. */
void strip_fill(Strip *strip, const Grounds *grounds, const Lane *core, const Replayed *replayed);
/* Sums the spans shorter than `stretch_ns` by part, in stretches of about that length. */
void strip_pool(Strip *strip, int64_t stretch_ns);
void strip_clear(Strip *strip);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Strip, strip_clear)

static inline int64_t strip_end_ns(const Strip *strip)
{
    return strip->spans.count ? VEC_LAST(&strip->spans).end_ns : strip->start_ns;
}
