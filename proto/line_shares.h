/* Finding the line that holds a rank up, from samples of its stacks and of others'. */
#pragma once

#include "proto/podprof/manifest.pb-c.h"

/* The samples of one rank. */
typedef struct {
    Podprof__LineShare **at;
    size_t count;
} LineShares;

/* The share that `lines` gives to the same place as `line`; 0 if it has none. */
double line_shares_find(LineShares lines, const Podprof__LineShare *line);

typedef struct {
    const Podprof__LineShare *line; /* NULL if none is in excess */
    double share;                   /* of the rank's time, beyond what is usual */
} LineExcess;

/* The usual share of a line. */
typedef double UsualShare(const Podprof__LineShare *line, const void *context);

/* The line at which the training thread, not waiting for peers, most exceeds the usual. If the
 * thread is within a library there, and a helper's line exceeds by as much, it is the helper's: a
 * rank waits for its loader's process at one line, and that process is slow at another. */
LineExcess line_shares_excess(LineShares own, UsualShare *usual, const void *context);

/* Other ranks. Of many, an even spread is asked. */
typedef struct {
    const LineShares *all;
    size_t count, own; /* `own` is a position in `all`, and is left out */
} LinePeers;

/* A UsualShare for LinePeers: the lower median, so that half of the ranks may be slow. */
double line_share_among_peers(const Podprof__LineShare *line, const void *context);
