/* What a range of a trace looks like at some width. The work grows with the width, and hardly with
 * the number of events. */
#pragma once

#include "web/trace/tracks.h"

typedef struct {
    uint32_t track, first_row, end_row; /* rows that do not exist are passed over */
} RowRange;

typedef struct {
    int64_t start_ps, end_ps;
    /* Events that start within this of another are one slice, unless they are longer than it. */
    int64_t grain_ps;
    const RowRange *rows;
    size_t range_count;
} Viewport;

/* The result is in `arena`, and borrows from the trace. */
Podprof__SliceList *visible_slices(const Tracks *tracks, const Viewport *viewport, Arena *arena);
