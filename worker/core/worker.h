/* The worker's logic, as a state machine. It is handed messages and results, and acts only through
 * WorkerIo, so that the daemon and the simulation run the same code. */
#pragma once

#include "net/control/control.h"
#include "worker/core/service.h"
#include "worker/core/target.h"

typedef struct Worker Worker;
typedef Podprof__SpoolEntry SpoolEntry;

/* What is written. Every format from 1 up to this one is read. */
enum { SPOOL_FORMAT = 1 };

/* Its strings and targets must outlive the worker. */
typedef struct {
    const char *name, *job, *node, *roster;
    const TargetSpec *targets;
    size_t target_count;
    int64_t spool_id, generation;
    int64_t spool_limit_bytes;
} WorkerConfig;

/* Each takes the context given to worker_new(), and copies what it keeps. Results come later, by
 * the function that is named, and never from inside the call. */
typedef struct {
    Instant (*now)(void *io);
    void (*log)(void *io, const char *line);
    void (*send)(void *io, const Envelope *envelope);
    void (*reconnect)(void *io);

    void (*probe)(void *io, size_t target); /* worker_probed() */
    void (*prepare)(void *io);              /* a recording is likely to follow */
    /* Records into the spool, and syncs the file: worker_recorded(). It chooses the path. */
    void (*record)(void *io, size_t target, const TraceId *id, const TargetRequest *request);
    /* Ends every recording early. The results of discarded ones need not come. */
    void (*end_recordings)(void *io, bool discard);
    void (*summarize)(void *io, const TraceId *id); /* worker_summarized() */

    /* A crash may undo the latest calls of these two, except for the first save of a trace. */
    bool (*save)(void *io, const SpoolEntry *entry, GError **error);
    void (*remove)(void *io, const TraceId *id);
    bool (*read)(void *io, const Podprof__Pull *pull, void *buffer, GError **error);
    int64_t (*free_bytes)(void *io);
} WorkerIo;

/* A file in the spool, or why there is none. */
typedef struct {
    const FileFacts *facts;
    const char *cause;
    TargetCondition target_condition; /* if the target was at fault */
    LineShares lines;                 /* that were sampled with a raw trace */
} SpoolFile;

Worker *worker_new(const WorkerConfig *config, const WorkerIo *io, void *context);
void worker_free(Worker *worker);

/* `service` and `state` must last for as long as the worker is called. */
void worker_add_service(Worker *worker, const WorkerService *service, void *state);
/* For services. The payload has at most MAX_SERVICE_BYTES. */
void worker_send_service(Worker *worker, const WorkerService *from, ProtobufCBinaryData payload);
bool worker_is_connected(const Worker *worker);
bool worker_is_recording(const Worker *worker);
void worker_log(Worker *worker, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Takes over an entry that an earlier process saved. */
void worker_restore(Worker *worker, const SpoolEntry *entry);

void worker_connected(Worker *worker);
void worker_receive(Worker *worker, const Envelope *in);
void worker_probed(Worker *worker, size_t index, const TargetResult *result);
void worker_recorded(Worker *worker, const TraceId *id, SpoolFile raw, int64_t origin_ns,
                     const Podprof__HostLoad *load);
void worker_summarized(Worker *worker, const TraceId *id, SpoolFile summary);

/* Ends any window early, and takes no new capture. */
void worker_drain(Worker *worker);

/* Does what is due. Call it after any of the above, and again at the steady time that it gives. */
int64_t worker_advance(Worker *worker);

/* How many traces the collector still wants. */
size_t worker_traces_owed(const Worker *worker);

/* Whether a service has something to finish before the worker stops. */
bool worker_services_are_busy(const Worker *worker);

/* Tells the collector not to wait for this worker. */
void worker_say_goodbye(Worker *worker);
