/* The collector as a process: its state machine joined to the port and the log directory. */
#pragma once

#include "collector/core/collector.h"
#include "collector/daemon/upkeep.h"
#include "net/loop.h"
#include "net/zmq/keys.h"

typedef struct CollectorDaemon CollectorDaemon;

/* What it points to must outlive the daemon. */
typedef struct {
    const char *logdir;
    const char *listen;
    const Keys *keys;        /* may be NULL */
    bool insecure;           /* listen beyond loopback even without keys */
    const char *on_complete; /* may be NULL */
    int64_t host_timeout_ns, forget_after_ns;
    int64_t upload_bytes_per_s;
    int64_t child_memory_bytes;
    Retention retention;
    int64_t drain_timeout_ns; /* how long unfinished work may put off the stop */
} CollectorOptions;

CollectorDaemon *collector_daemon_new(Loop *loop, const CollectorOptions *options, GError **error);
void collector_daemon_free(CollectorDaemon *daemon);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CollectorDaemon, collector_daemon_free)

/* Runs the loop until SIGTERM or SIGINT, and the drain that follows. */
void collector_daemon_run(CollectorDaemon *daemon);

/* A snapshot of the hosts of `job`, or of all jobs for "", and of the counters. */
Podprof__PodStatus *collector_daemon_status(const CollectorDaemon *daemon, Arena *arena,
                                            const char *job);

void collector_daemon_measure_jobs(const CollectorDaemon *daemon, JobMetrics *metrics);

/* Makes a request as an operator, from inside this process and so without a key. `on_reply` gets
 * any progress and then one other reply, from the loop. The request is copied, and given an id. */
typedef struct LocalCall LocalCall;
typedef void LocalReply(const Podprof__Reply *reply, void *context);
LocalCall *collector_daemon_call(CollectorDaemon *daemon, const Podprof__Request *request,
                                 LocalReply *on_reply, void *context, GError **error);
/* Ends a capture early, or cancels it. */
void local_call_wish(LocalCall *call, Podprof__CaptureRequest__Wish wish);
/* Stops listening; may be called from `on_reply`. Free every call before the daemon. */
void local_call_free(LocalCall *call);
