/* The spool on disk. One process holds it at a time.
 *
 *     ROOT/JOB/NAME/identity
 *     ROOT/JOB/NAME/CAPTURE-LABEL/{trace.xplane.pb, trace.summary, entry.json}
 *
 * A trace counts as spooled once its entry is saved. */
#pragma once

#include "worker/core/worker.h"

typedef struct {
    char *directory;
    int lock;
    int64_t id, generation;
} Spool;

/* A NULL root is /var/tmp/podprof-UID. */
Spool *spool_open(const char *root, const char *job, const char *name, GError **error);
void spool_close(Spool *spool);

/* Hands the saved entries to the worker, and removes what a crash left unfinished. */
void spool_restore(const Spool *spool, Worker *worker);

/* Makes the trace's directory. */
bool spool_begin(const Spool *spool, const TraceId *id, GError **error);
char *spool_path(const Spool *spool, const TraceId *id, Part part);
bool spool_save(const Spool *spool, const SpoolEntry *entry, GError **error);
void spool_remove(const Spool *spool, const TraceId *id);
bool spool_read(const Spool *spool, const Podprof__Pull *pull, void *buffer, GError **error);
int64_t spool_free_bytes(const Spool *spool);

/* Makes a file of the spool durable, and measures it. May run on any thread. */
bool spool_sync_and_measure(const char *path, FileFacts *facts, GError **error);
