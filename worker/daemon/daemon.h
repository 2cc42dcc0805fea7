/* The worker as a process: its state machine joined to the link, the targets and the spool. */
#pragma once

#include "net/loop.h"
#include "net/zmq/keys.h"
#include "worker/services/services.h"

typedef struct WorkerDaemon WorkerDaemon;

/* What it points to must outlive the daemon. */
typedef struct {
    WorkerConfig config; /* the spool supplies its id and generation */
    const char *collector;
    const Keys *keys;  /* may be NULL */
    const char *spool; /* NULL for the default */
    int64_t child_memory_bytes;
    int64_t drain_timeout_ns;
    ServiceOptions services;
    /* Called when the collector seems to refuse the key, or has long been silent from the start,
     * though the worker keeps trying. May be NULL. */
    void (*in_trouble)(const char *why, bool is_key, void *context);
    void *context;
} WorkerOptions;

WorkerDaemon *worker_daemon_new(Loop *loop, const WorkerOptions *options, GError **error);
void worker_daemon_free(WorkerDaemon *daemon);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkerDaemon, worker_daemon_free)

/* Runs the loop until SIGTERM or SIGINT and the uploads that follow, or until it is refused. */
bool worker_daemon_run(WorkerDaemon *daemon, GError **error);

/* How many traces the collector still wants, and the directory that holds them. */
size_t worker_daemon_traces_owed(const WorkerDaemon *daemon);
const char *worker_daemon_spool(const WorkerDaemon *daemon);
