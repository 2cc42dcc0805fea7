/* Choosing, among things that repeat, the one that happens once in each step. */
#pragma once

#include "merge/trace/trace.h"

/* Fewer launches than this are not taken for a loop. */
enum { MIN_REPEATS = 4 };

typedef struct {
    const Line *line;
    uint32_t type, count;
    int64_t last_start_ps;
    double busy_ps, gap_sum, gap_square_sum;
} Cadence;

/* All zeros is the empty tally. */
typedef struct {
    VEC(Cadence) all;
    Index positions;
    uint32_t most_repeats;
} Cadences;

/* Events of one line must come in order. */
void cadences_add(Cadences *cadences, const Line *line, const Event *event);
/* The heaviest of those that repeat regularly, or NULL. */
const Cadence *cadences_best(const Cadences *cadences);
void cadences_clear(Cadences *cadences);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cadences, cadences_clear)
