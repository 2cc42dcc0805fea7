/* Who arrived when, for the collectives that the drawn cores were in. */
#pragma once

#include "merge/report/timeline/stages.h"

/* Set `drawing`, and leave the rest zero. */
typedef struct {
    const Drawing *drawing;
    Index positions;
    VEC(const Segment *) segments; /* one of each meeting */
} Meetings;

/* The position in PodTimeline.meetings of a span's, or INDEX_NONE if it has none that fits. */
uint32_t meetings_add(Meetings *meetings, const Span *span);
/* Writes PodTimeline.meetings, and frees the rest. */
void meetings_finish(Meetings *meetings);
