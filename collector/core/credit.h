/* The budget that all uploads share. A worker sends a chunk only when it is asked for one, and the
 * bytes that are asked for and not yet written are "on credit". A limit on them bounds the
 * collector's memory, and lets it put summaries first and limit the rate of raw traces. */
#pragma once

#include "collector/core/io.h"

/* One file on its way in. */
typedef struct {
    enum { TRANSFER_NONE, TRANSFER_PULLING, TRANSFER_COMMITTING } state;
    Part part;
    int64_t written, requested; /* bytes; the difference is on credit */
    int64_t moved_at;
    int timeouts;
    GList link; /* in the queue for credit while its data is set */
} Transfer;

/* All zeros but `config` is a budget of which nothing is used. */
typedef struct {
    const CollectorConfig *config;
    GQueue waiting[2]; /* by Part */
    int64_t bytes_out;
    double rate_allowance; /* bytes of raw traces that may be asked for now */
} Credit;

/* Queues the transfer, unless it is queued already. credit_next() gives `owner` back. */
void credit_enqueue(Credit *credit, Transfer *transfer, void *owner);
void credit_dequeue(Credit *credit, Transfer *transfer);
/* The owner of the transfer that is next, or NULL if none may have a chunk now. */
void *credit_next(Credit *credit);

/* A chunk of `size` bytes is asked for. */
void credit_lend(Credit *credit, Transfer *transfer, int64_t size);
/* A chunk of `size` bytes is written, which took `wire_size` bytes to send. */
void credit_repay(Credit *credit, Transfer *transfer, int64_t size, size_t wire_size);
/* Stops expecting the chunks that were asked for, so that they can be asked for again. */
void credit_take_back(Credit *credit, Transfer *transfer);
/* Takes the credit back and ends the transfer, unless it is being committed. */
void credit_abandon(Credit *credit, Transfer *transfer);

/* Adds to the rate's allowance for `elapsed` nanoseconds. */
void credit_refill(Credit *credit, int64_t elapsed);
