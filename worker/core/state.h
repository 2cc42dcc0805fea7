/* The inside of the worker's state machine, shared by its files. */
#pragma once

#include "common/vec.h"
#include "worker/core/worker.h"

/* One trace, from the order to record it until it leaves the spool. */
typedef struct {
    Arena *arena;
    SpoolEntry *entry;
    TraceReport *report; /* the entry's */
    enum { SUMMARY_OWED, SUMMARY_RUNNING, SUMMARY_DONE } summary;
    bool clock_pending;        /* the measurement after the window is still to come */
    bool unknown_to_collector; /* the present collector does not know its run */
} Item;

typedef struct {
    Arena *arena;
    TargetStatus **statuses; /* from the last probe: its own, or one for each of its members */
    size_t count;
    bool probing;
    int64_t next_probe;
} ProbedTarget;

/* A series of pings, whose answers narrow the range of the clock's offset. */
typedef struct {
    bool running;
    int answers;
    int64_t gap, next_ping, deadline;
} ClockMeasurement;

typedef struct {
    int64_t id;
    enum { CAPTURE_OVER, CAPTURE_PREPARING, CAPTURE_READY, CAPTURE_OPEN, CAPTURE_CLOSING } phase;
    Arena *arena;
    Podprof__Ready *ready;
    size_t *targets; /* for each status in `ready`, whose it is */
    int64_t ping_gap, starts;
    int64_t ends; /* when this host stops waiting for Start; after that, when the window ends */
    ClockRange clock_before;
} Capture;

typedef struct {
    const WorkerService *service;
    void *state;
} AddedService;

struct Worker {
    WorkerConfig config;
    WorkerIo io;
    void *context;
    GRand *random;

    int64_t collector_id; /* 0 while no collector answers */
    int64_t host_timeout, heard_at, next_status, sequence;
    ClockRange clock;
    ClockMeasurement measurement;
    bool draining;

    ProbedTarget *targets;
    Capture capture;
    GPtrArray *items; /* oldest first */
    int summaries_running;
    int64_t last_capture_bytes;

    VEC(AddedService) services;
};

/* worker.c: the session with the collector and the clock. */
Instant worker_now(const Worker *worker);
void worker_send(Worker *worker, const Envelope *envelope);
void worker_measure_clock(Worker *worker, int64_t ping_gap);

/* probes.c: the targets' state. */
void probes_set_result(Worker *worker, size_t index, const TargetResult *result);
/* Returns their number. They last until the next result. */
size_t probes_list_statuses(const Worker *worker, TargetStatus *statuses[MAX_TARGETS]);
void probes_ask_all(Worker *worker);
int64_t probes_advance(Worker *worker, Instant now);

/* recording.c: from Prepare to a summarized trace. */
void recording_prepare(Worker *worker, const Podprof__Prepare *prepare);
void recording_start(Worker *worker, const Podprof__Start *start);
void recording_stop(Worker *worker, const Podprof__Stop *stop);
bool recording_is_active(const Worker *worker);
int64_t recording_advance(Worker *worker);

/* outbox.c: the spool's contents, and their way to the collector. */
Item *outbox_add(Worker *worker, const SpoolEntry *entry);
Item *outbox_find(const Worker *worker, const TraceId *id);
void outbox_save(Worker *worker, const Item *item);
void outbox_drop(Worker *worker, Item *item);
void outbox_report(Worker *worker, Item *item);
int64_t outbox_bytes(const Worker *worker);
/* Discards what nobody asked for until `bytes` more fit, and says whether they do. */
bool outbox_make_room(Worker *worker, int64_t bytes);
void outbox_answer_inquiry(Worker *worker, const TraceId *id);
void outbox_answer_pull(Worker *worker, const Podprof__Pull *pull);
void outbox_take_receipt(Worker *worker, const Podprof__Receipt *receipt);
void item_free(void *item);

/* Whether the collector still waits for it. */
static inline bool item_is_owed(const Item *item)
{
    return item->entry->wanted && !item->unknown_to_collector;
}

#define EACH_ITEM(item, worker)                                                                    \
    for (Item **slot = (Item **)(worker)->items->pdata, *item;                                     \
         slot && slot != (Item **)(worker)->items->pdata + (worker)->items->len && (item = *slot); \
         slot++)
