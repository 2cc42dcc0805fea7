/* What the collector has yet to store, in order and within fixed bounds.
 *
 * When it is full the newest is dropped and counted, and records with a NaN have room of their
 * own. So the first NaN is kept however long the collector is away. */
#pragma once

#include "net/control/debug.h"

enum {
    BACKLOG_RECORD_BYTES = 8 << 20,
    BACKLOG_NAN_BYTES = 1 << 20,
    BACKLOG_GRAPH_BYTES = 64 << 20,
    BACKLOG_BATCH_BYTES = 128 << 10,
};

typedef struct Backlog Backlog;

Backlog *backlog_new(void);
void backlog_free(Backlog *backlog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backlog, backlog_free)

void backlog_add_event(Backlog *backlog, const DebugEvent *event);
void backlog_add_graph(Backlog *backlog, const char *device, int64_t time_ns, GByteArray *data);

/* For the caller to add to. They become an item themselves, so they too are stored only once. */
DebugCounts *backlog_counts(Backlog *backlog);

/* The items that are not acknowledged. */
int64_t backlog_length(const Backlog *backlog);

/* Sets `first`, `items` and `waiting` from the oldest items, which the report borrows. */
void backlog_fill(Backlog *backlog, Arena *arena, DebugReport *report);

/* Forgets the items that are numbered below `next`. */
void backlog_acknowledge(Backlog *backlog, int64_t next);
