/* The collector as a process: its state machine joined to the port and the log directory. */
#pragma once

#include "collector/collector.h"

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
} CollectorOptions;

CollectorDaemon *collector_daemon_new(Loop *loop, const CollectorOptions *options, GError **error);
void collector_daemon_free(CollectorDaemon *daemon);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CollectorDaemon, collector_daemon_free)

/* Runs the loop until SIGTERM or SIGINT. */
void collector_daemon_run(CollectorDaemon *daemon);

/* A snapshot of the hosts of `job`, or of all jobs for "", and of the counters. */
Podprof__PodStatus *collector_daemon_status(const CollectorDaemon *daemon, Arena *arena,
                                            const char *job);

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

/* A part with a protocol of its own. Only workers reach `from_host`, and only operators reach
 * `from_operator`. */
typedef struct {
    const char *name;
    /* `host` has the name, the job and the present clock offset. Messages may be lost. */
    void (*from_host)(const HostStatus *host, ProtobufCBinaryData payload, void *context);
    /* Sets the answer, in `arena`. A request may come more than once, with the same id. */
    bool (*from_operator)(int64_t request_id, ProtobufCBinaryData payload, Arena *arena,
                          ProtobufCBinaryData *answer, void *context, GError **error);
    void *context;
} CollectorService;

void collector_daemon_add_service(CollectorDaemon *daemon, const CollectorService *service);
/* At most MAX_SERVICE_BYTES, which may be lost. */
void collector_daemon_send(CollectorDaemon *daemon, const char *job, const char *host,
                           const char *service, ProtobufCBinaryData payload);
