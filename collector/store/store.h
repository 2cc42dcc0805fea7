/* The log directory. A file grows in RUN/podprof/incoming, and gets its final name only when it is
 * verified and durable. Samples live apart, where no viewer looks. */
#pragma once

#include "collector/core/io.h"

typedef struct Store Store;

Store *store_open(const char *logdir, GError **error);
void store_close(Store *store);

char *store_run_directory(const Store *store, const char *run);
bool store_run_exists(const Store *store, const char *run);
/* As in CollectorIo. */
bool store_is_reachable(Store *store);
bool store_run_is_deleted(Store *store, const char *run);

/* These lock the run, since collectors may share a log directory. */
bool store_create_run(Store *store, const char *run, GError **error);
Manifest *store_open_run(Store *store, Arena *arena, const char *run, GError **error);
void store_close_run(Store *store, const char *run, bool remove);
/* Moves a run that is not open to the trash. */
bool store_remove_run(Store *store, const char *run, GError **error);

/* These three may run on any thread. */
bool store_save_run(const Store *store, const Manifest *manifest, GError **error);
void store_empty_trash(const Store *store);
int64_t store_run_bytes(const Store *store, const char *run);

/* Calls `visit` for each run that has a manifest. May run on any thread. */
typedef void RunVisitor(const Manifest *manifest, void *context);
void store_visit_runs(const Store *store, RunVisitor *visit, void *context);

/* The runs of `job`, or of all jobs for "". May run on any thread. */
Podprof__RunList *store_list_runs(const Store *store, Arena *arena, const char *job);

int64_t store_bytes_held(const Store *store, Upload upload);
bool store_write(const Store *store, Upload upload, int64_t offset, const void *data, size_t size,
                 GError **error);
/* May run on any thread. */
CommitOutcome store_commit(const Store *store, Upload upload, const FileFacts *facts,
                           GError **error);
