/* The worker as a process: its state machine joined to the link, the targets and the spool. */
#pragma once

#include "net/loop.h"
#include "net/zmq/keys.h"
#include "worker/worker.h"

typedef struct WorkerDaemon WorkerDaemon;

/* What it points to must outlive the daemon. */
typedef struct {
    WorkerConfig config; /* the spool supplies its id and generation */
    const char *collector;
    const Keys *keys;  /* may be NULL */
    const char *spool; /* NULL for the default */
    int64_t child_memory_bytes;
    int64_t drain_timeout_ns;
} WorkerOptions;

WorkerDaemon *worker_daemon_new(Loop *loop, const WorkerOptions *options, GError **error);
void worker_daemon_free(WorkerDaemon *daemon);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkerDaemon, worker_daemon_free)

/* Runs the loop until SIGTERM or SIGINT and the uploads that follow, or until it is refused. */
bool worker_daemon_run(WorkerDaemon *daemon, GError **error);

/* A service exchanges messages with its namesake in the collector. They may be lost, or be sent
 * while nobody listens, so a service acknowledges and repeats by itself. */
typedef void WorkerServiceReader(ProtobufCBinaryData payload, void *context);
void worker_daemon_add_service(WorkerDaemon *daemon, const char *name, WorkerServiceReader *reader,
                               void *context);
/* At most MAX_SERVICE_BYTES. */
void worker_daemon_send(WorkerDaemon *daemon, const char *service, ProtobufCBinaryData payload);
