/* The inside of the collector's state machine. Times are steady nanoseconds. */
#pragma once

#include "collector/collector.h"
#include "common/vec.h"

typedef Podprof__TraceRecord TraceRecord;
typedef Podprof__CaptureRequest CaptureRequest;
typedef struct Run Run;

/* How soon an order that got no answer is given again. */
#define REPEAT_INTERVAL (500 * MILLISECOND)
#define PROGRESS_INTERVAL (200 * MILLISECOND)

typedef struct {
    char *key, *job, *name;
    Arena *arena;       /* of the next two */
    HostStatus *status; /* NULL if it has only been named so far */
    const char *roster;
    PeerId peer; /* 0 once the connection is known to be gone */
    int64_t spool_id, generation, sequence;
    int64_t heard_at;
    bool draining, left;
    int64_t challenged_at; /* when another worker claimed this name, or 0 */
    int64_t quiet_until;   /* uploads would disturb its clock probes and its window */
    unsigned users;        /* captures and traces that point here */
} Host;

/* An operator who waits for a request to end. */
typedef struct {
    int64_t request_id;
    PeerId peer;
    bool told;
} Watcher;

typedef struct {
    Host *host;
    Podprof__Ready *ready; /* NULL until it answers */
} Candidate;

/* A capture until its start is ordered, when it becomes a run. */
typedef struct {
    Arena *arena;
    Watcher watcher;
    CaptureRequest *request;
    char **named;           /* from --hosts or else the job's roster; NULL for any */
    GHashTable *candidates; /* Host to Candidate; NULL while it waits for hosts */
    Podprof__Progress progress;
    int64_t deadline, next_orders, next_progress;
} Capture;

typedef struct {
    enum { TRANSFER_NONE, TRANSFER_PULLING, TRANSFER_COMMITTING } state;
    Part part;
    int64_t written, requested; /* the difference is on credit */
    int64_t moved_at;
    int timeouts;
    GList link; /* in the intake's queue while its data is set */
} Transfer;

typedef struct {
    Run *run;
    Host *host;
    TraceRecord *record;
    TraceId id;
    TraceReport *offer; /* the report that said SPOOLED */
    Podprof__TraceReport__Stage stage;
    bool acknowledged;
    PeerId peer; /* the connection that it was last asked on */
    int64_t next_question, retry_at;
    /* Nobody waits for it any more, and its record says why. It is still taken if it comes. */
    bool stalled;
    bool host_was_lost;
    bool receipt_due;
    int damaged_copies[2]; /* by Part */
    Transfer transfer;
} Trace;

struct Run {
    Collector *collector;
    Arena *arena;
    Manifest *manifest;
    Trace *traces; /* one for each record */
    GHashTable *by_target;
    size_t host_count;
    Podprof__Start *start; /* NULL if an earlier process gave the order */
    int64_t started_at, window_ends, changed_at;
    VEC(Watcher) watchers;
    int64_t next_progress;

    bool ending_early, cancelled, counted;
    bool unsaved;
    bool removed; /* from the disk, by a user or the hook */
    int64_t next_save;
    char *save_problem, *merge_problem;
    bool merging, merge_outdated;
    bool hook_running, changed_since_hook;
    char *answer, *verdict_json; /* NULL before this process has merged */
    int commits_running;
};

struct Collector {
    CollectorConfig config;
    CollectorIo io;
    void *context;
    GHashTable *hosts;   /* by "JOB/NAME" */
    GHashTable *by_peer; /* keys point into the hosts */
    GPtrArray *captures, *runs;
    Podprof__Counters counters;
    /* Silence counts only from here: before, this process was not there to listen. */
    int64_t listening_since;
    int64_t ticked_at, next_tick, next_sweep;

    GQueue hungry[2]; /* by Part: traces that could use credit */
    int64_t credit_out;
    double rate_allowance;
};

#define EACH_TRACE(trace, run)                                                                     \
    for (Trace *trace = (run)->traces; trace != (run)->traces + (run)->manifest->n_traces; trace++)

/* collector.c */
int64_t collector_now(const Collector *collector);
void collector_log(Collector *collector, const char *format, ...) G_GNUC_PRINTF(2, 3);
void collector_refuse(Collector *collector, PeerId peer, const char *why);
void collector_send_progress(Collector *collector, const Watcher *watcher,
                             Podprof__Progress *progress);
/* Brings the next tick forward. */
void collector_hurry(Collector *collector);

/* registry.c: who is there. */
Host *registry_find(const Collector *collector, const char *job, const char *name);
/* Finds or adds the host, and counts a user. */
Host *registry_hold(Collector *collector, const char *job, const char *name);
/* The host that the status speaks for, or NULL if it is stale or refused. */
Host *registry_admit(Collector *collector, PeerId peer, const Podprof__WorkerStatus *status);
void registry_sweep(Collector *collector);
void host_free(void *data);
void host_send(Collector *collector, Host *host, const Envelope *envelope);
bool host_is_connected(const Collector *collector, const Host *host);
/* Whether waiting for it has become pointless. */
bool host_is_lost(const Collector *collector, const Host *host);
const char *host_absence(const Host *host);

/* capture.c: waiting for hosts, and the first phase of the start. */
void capture_request(Collector *collector, Watcher watcher, const CaptureRequest *request);
void capture_take_ready(Collector *collector, Host *host, const Podprof__Ready *ready);
/* False once the capture is over, or has become a run. */
bool capture_advance(Collector *collector, Capture *capture);
void capture_free(void *data);

/* plan.c: the manifest that a prepared capture starts with. */
Manifest *plan_manifest(Collector *collector, Arena *arena, const Capture *capture, GError **error);

/* run.c: from the start to the results. */
/* Takes the arena, which holds the manifest. */
Run *run_new(Collector *collector, Arena *arena, Manifest *manifest);
bool run_start(Run *run, const CaptureRequest *request, int64_t lead, GError **error);
Run *run_find_capture(const Collector *collector, int64_t capture_id);
/* From memory, or else from disk. */
Run *run_open(Collector *collector, const char *name, GError **error);
void run_changed(Run *run);
void run_needs_merge(Run *run);
/* False once the run can leave memory. */
bool run_advance(Run *run);
void run_free(void *data);

/* watch.c: what operators ask of a run, and hear about it. */
void watch_capture(Run *run, Watcher watcher, Podprof__CaptureRequest__Wish wish);
void watch_fetch(Collector *collector, Watcher watcher, const Podprof__FetchRequest *fetch);
void watch_advance(Run *run);
void watch_announce_answer(Run *run);

/* trace.c: what becomes of one trace. */
Trace *trace_find(const Run *run, const Host *host, const TraceId *id);
void trace_take_report(Collector *collector, Host *host, const TraceReport *report);
void trace_advance(Trace *trace, int64_t now);
void trace_arrived(Trace *trace, Part part);
void trace_stall(Trace *trace, const char *cause);
void trace_give_up(Trace *trace, const char *cause);
void trace_send_receipt(Trace *trace);
bool trace_is_recording(const Trace *trace);

/* intake.c: moving files under credit. */
void intake_tend(Trace *trace, int64_t now);
/* Takes back the credit that is out, so that it can be given again. */
void intake_rewind(Trace *trace);
void intake_abandon(Trace *trace);
void intake_take_chunk(Collector *collector, Host *host, const Podprof__Chunk *chunk);
void intake_refill(Collector *collector, int64_t elapsed);
void intake_grant(Collector *collector);
