/* This worker's spool on disk, which one process holds at a time. spool_files.h has the layout.
 *
 * Syncing and deleting can take seconds, so a thread does them, in the order in which they were
 * asked for. If the process dies first, a trace comes back with an earlier entry, and the worker
 * repeats what followed that. */
#pragma once

#include "net/background.h"
#include "worker/core/worker.h"

typedef struct {
    char *directory;
    int lock;
    int64_t id, generation;
    int64_t limit_bytes;
    int64_t bytes_being_removed;
    Background *writer;
    GHashTable *latest_changes; /* by trace, of those that the writer has yet to finish */
    bool over_limit;            /* only the writer uses it */
} Spool;

/* A NULL root is /var/tmp/podprof-UID. */
Spool *spool_open(Loop *loop, const char *root, const WorkerConfig *config, GError **error);
/* Waits for the thread. */
void spool_close(Spool *spool);

/* Hands the saved entries to the worker, and removes what a crash left unfinished. */
void spool_restore(const Spool *spool, Worker *worker);

/* Makes the trace's directory. */
bool spool_begin(const Spool *spool, const TraceId *id, GError **error);
char *spool_path(const Spool *spool, const TraceId *id, Part part);
/* A trace's first entry is written before this returns. Later failures are only logged. */
bool spool_save(Spool *spool, const SpoolEntry *entry, GError **error);
void spool_remove(Spool *spool, const TraceId *id);
bool spool_read(const Spool *spool, const Podprof__Pull *pull, void *buffer, GError **error);
/* Counts what is about to be removed as free. */
int64_t spool_free_bytes(const Spool *spool);

/* Makes a file of the spool durable, and measures it. May run on any thread. */
bool spool_sync_and_measure(const char *path, FileFacts *facts, GError **error);
