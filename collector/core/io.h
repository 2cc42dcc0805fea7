/* What the collector's logic needs from the process around it: settings, a clock, a network and a
 * disk. The daemon gives real ones, and the simulation its own. Times are nanoseconds. */
#pragma once

#include "net/control/control.h"

typedef Podprof__Manifest Manifest;
typedef Podprof__TraceRecord TraceRecord;
typedef Podprof__HostStatus HostStatus;
typedef Podprof__CaptureRequest CaptureRequest;
typedef struct CollectorService CollectorService;

/* One connection, never 0. A peer that reconnects gets a new one. */
typedef uint64_t PeerId;

/* Where a message goes, and the protocol version that the peer there speaks. */
typedef struct {
    PeerId id;
    unsigned version;
} Recipient;

/* An operator's request, for as long as it needs replies. */
typedef struct {
    Recipient peer;
    int64_t request_id;
} Requester;

/* What it points to must outlive the collector. */
typedef struct {
    int64_t id;                /* different at each start */
    unsigned protocol_version; /* the newest that it serves */
    int64_t host_timeout;      /* the silence after which a host is named as missing */
    int64_t forget_after;      /* the silence after which it no longer belongs to its job */
    int64_t credit_bytes;      /* asked for and not yet written, over all hosts */
    int64_t chunk_bytes;
    int64_t raw_bytes_per_s; /* on the wire, over all hosts; 0 for no limit */
    bool has_hook;
    const CollectorService *const *services; /* ends with NULL; NULL for none */
    const char *service_directory;           /* for their files; it need not exist yet */
} CollectorConfig;

/* A file of a run, on its way in. */
typedef struct {
    const char *run, *trace;
    Part part;
    TraceFormat format;
} Upload;

typedef enum { COMMIT_DONE, COMMIT_CORRUPT, COMMIT_FAILED } CommitOutcome;

typedef struct {
    Podprof__Manifest__State state;
    const char *answer, *problem;
    const Podprof__Verdict *verdict; /* NULL if there is none */
    const char *verdict_json;        /* the same as text, for a sample; else NULL */
} MergeResult;

/* Each takes the context given to collector_new(), and copies what it keeps. The slow ones answer
 * later, never from inside the call, through the function that is named, and hand back `ticket`. */
typedef struct {
    Instant (*now)(void *io);
    void (*log)(void *io, const char *line);
    /* False if the connection is known to be gone. True does not mean delivered. */
    bool (*send)(void *io, PeerId to, const Envelope *envelope);

    /* A run is this collector's alone from create or open until close. */
    bool (*run_exists)(void *io, const char *run);
    /* For a run that is open: whether a user has deleted it, or put another in its place. A log
     * directory that is gone as a whole may come back, so then it is not. */
    bool (*run_is_deleted)(void *io, const char *run);
    bool (*is_reachable)(void *io); /* the log directory */
    bool (*create_run)(void *io, const char *run, GError **error);
    Manifest *(*open_run)(void *io, Arena *arena, const char *run, GError **error);
    /* collector_saved(). With no ticket, as the collector ends, it saves at once. */
    void (*save_run)(void *io, const Manifest *manifest, void *ticket);
    void (*close_run)(void *io, const char *run, bool remove);
    /* For a run that is not open. It is out of sight at once, and its files go later. */
    bool (*remove_run)(void *io, const char *run, GError **error);
    char *(*run_directory)(void *io, const char *run);
    void (*list_runs)(void *io, Requester requester, const char *job); /* collector_reply() */

    int64_t (*bytes_held)(void *io, Upload upload);
    bool (*write)(void *io, Upload upload, int64_t offset, const void *data, size_t size,
                  GError **error);
    /* Verifies the file and makes it durable under its final name, or deletes it if it is corrupt:
     * collector_committed(). */
    void (*commit)(void *io, Upload upload, const FileFacts *facts, void *ticket);
    void (*merge)(void *io, const char *run, void *ticket);             /* collector_merged() */
    void (*run_hook)(void *io, const Manifest *manifest, void *ticket); /* collector_hook_ended() */
    /* Calls `work` on another thread, one job at a time and in order: collector_worked_aside(). */
    void (*work_aside)(void *io, void (*work)(void *job), void *job, void *ticket);
} CollectorIo;
