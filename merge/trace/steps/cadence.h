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
/* The gaps' variance over their squared mean. A pause of ten steps in every fourth gives 1.4, and
 * launches in bursts of N give N - 1. */
enum { REGULAR = 3, IN_BURSTS = 100 };

/* The heaviest of those that are no more irregular than that, or NULL. */
const Cadence *cadences_best(const Cadences *cadences, double max_irregularity);
void cadences_clear(Cadences *cadences);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cadences, cadences_clear)
