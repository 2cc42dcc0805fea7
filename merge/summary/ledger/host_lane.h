/* The host's lane of the ledger: what the thread that runs the training loop was doing. */
#pragma once

#include "merge/summary/ledger/writer.h"
#include "merge/summary/summarizer.h"

typedef struct {
    Span span;
    uint32_t label;
} HostPiece;

typedef VEC(HostPiece) HostPieces;

/* By start, for sorting. */
int host_pieces_compare(const void *left, const void *right);

/* The thread's time in full detail, in order and without gaps, from its first event to its last.
 * The caller frees the array. */
HostPieces host_pieces_list(const Summarizer *summarizer, LedgerWriter *writer);

/* Sets the ledger's `host` and `launch_gaps_ns`. */
void host_lane_write(const Summarizer *summarizer, LedgerWriter *writer, const HostPieces *pieces);
