/* The collector's logic, as a state machine. It is handed messages and results, and acts only
 * through CollectorIo, so that the daemon and the simulation run the same code. */
#pragma once

#include "net/control/control.h"
#include "net/zmq/hub.h"

typedef struct Collector Collector;
typedef Podprof__Manifest Manifest;
typedef Podprof__HostStatus HostStatus;

typedef struct {
    int64_t id;           /* different at each start */
    int64_t host_timeout; /* the silence after which a host is named as missing */
    int64_t forget_after; /* the silence after which it no longer belongs to its job */
    int64_t credit_bytes; /* asked for and not yet written, over all hosts */
    int64_t chunk_bytes;
    int64_t raw_bytes_per_s; /* on the wire, over all hosts; 0 for no limit */
    bool has_hook;
} CollectorConfig;

/* A file of a run, on its way in. */
typedef struct {
    const char *run, *trace;
    Part part;
} Upload;

typedef enum { COMMIT_DONE, COMMIT_CORRUPT, COMMIT_FAILED } CommitOutcome;

typedef struct {
    Podprof__Manifest__State state;
    const char *answer, *problem, *verdict_json;
    double step_time_ms;
    int64_t steps;
} MergeResult;

/* Each takes the context given to collector_new(), and copies what it keeps. Results come later, by
 * the function that is named, with the `ticket`, and never from inside the call. */
typedef struct {
    Instant (*now)(void *io);
    void (*log)(void *io, const char *line);
    bool (*send)(void *io, PeerId to, const Envelope *envelope); /* as hub_send() */

    /* A run is this collector's alone from create or open until close. */
    bool (*run_exists)(void *io, const char *run);
    bool (*create_run)(void *io, const char *run, GError **error);
    Manifest *(*open_run)(void *io, Arena *arena, const char *run, GError **error);
    bool (*save_run)(void *io, const Manifest *manifest, GError **error);
    void (*close_run)(void *io, const char *run, bool remove);
    char *(*run_directory)(void *io, const char *run);

    int64_t (*bytes_held)(void *io, Upload upload);
    bool (*write)(void *io, Upload upload, int64_t offset, const void *data, size_t size,
                  GError **error);
    /* Verifies the file and makes it durable under its final name, or deletes it if it is corrupt:
     * collector_committed(). */
    void (*commit)(void *io, Upload upload, const FileFacts *facts, void *ticket);
    void (*merge)(void *io, const char *run, void *ticket);             /* collector_merged() */
    void (*run_hook)(void *io, const Manifest *manifest, void *ticket); /* collector_hook_ended() */

    /* What the state machine admits and does not handle: a host's service messages, and an
     * operator's requests for runs or for a service. */
    void (*from_host)(void *io, const HostStatus *host, const Podprof__ServiceMessage *message);
    void (*from_operator)(void *io, PeerId from, const Podprof__Request *request);
} CollectorIo;

Collector *collector_new(const CollectorConfig *config, const CollectorIo *io, void *context);
/* Saves what has changed. No result may be handed in afterwards. */
void collector_free(Collector *collector);

/* Whether an earlier process left work to do on this run, and taking that up. */
bool manifest_is_unfinished(const Manifest *manifest);
void collector_resume(Collector *collector, const char *run);

void collector_receive(Collector *collector, Peer from, const void *data, size_t size);
void collector_committed(void *ticket, CommitOutcome outcome, const char *problem);
void collector_merged(void *ticket, const MergeResult *result);
void collector_hook_ended(void *ticket);

/* Does what is due. Cheap when nothing is: call it after any of the above, and again at the steady
 * time that it gives. */
int64_t collector_advance(Collector *collector);

/* The hosts of `job`, or of all jobs for "", in order, and the counters. */
Podprof__PodStatus *collector_status(const Collector *collector, Arena *arena, const char *job);

/* Does nothing if the host is not connected. */
void collector_send_to_host(Collector *collector, const char *job, const char *name,
                            const Envelope *envelope);
void collector_reply(Collector *collector, PeerId to, int64_t request_id, Podprof__Reply *reply);
void collector_reply_failure(Collector *collector, PeerId to, int64_t request_id, const char *why);
