/* A pod in memory: the real state machines of worker and collector, on a simulated clock, network
 * and disks. A seed fixes the pod, the captures and every fault. A broken promise ends the process
 * with a message that has the seed. */
#pragma once

#include "collector/core/collector.h"
#include "worker/core/worker.h"

enum { SIM_MAX_HOSTS = 4, SIM_MAX_TARGETS = 2, SIM_MAX_OPERATORS = 3 };

typedef struct Sim Sim;
typedef struct SimEvent SimEvent;

/* What a worker, the collector and an operator have in common. */
typedef struct SimNode SimNode;
struct SimNode {
    Sim *sim;
    char name[16];
    bool alive, disk_full;
    unsigned life; /* events of an earlier life are void */
    PeerId peer;
    int64_t wake_at, frozen_until, cut_until;
    void (*start)(SimNode *node);
    void (*kill)(SimNode *node);
    void (*receive)(SimNode *node, PeerId from, GBytes *message);
    int64_t (*advance)(SimNode *node);
};

struct SimEvent {
    int64_t at, order;
    SimNode *node;
    unsigned life;
    void (*happen)(SimEvent *event);
    Arena *arena;
    void *subject, *ticket;
    int64_t number;
};

/* A trace as its target made it. */
typedef struct {
    GBytes *parts[2]; /* by Part */
    int64_t true_start;
    bool spooled, evicted;
} SimTrace;

typedef struct {
    SimNode node;
    Worker *worker;
    WorkerConfig config;
    int64_t clock_offset;
    double drift;
    GHashTable *entries; /* "CAPTURE/HOST/LABEL" to a packed SpoolEntry: the spool */
} SimHost;

typedef struct {
    GBytes *manifest;
    GHashTable *partial, *final; /* "NAME/PART" to GByteArray */
    size_t merged_traces, files_at_merge;
    unsigned hooks;
} SimRun;

typedef struct {
    SimNode node;
    Collector *collector;
    GHashTable *runs;
    unsigned deleted_captures; /* a bit for each id */
    /* As in CollectorConfig. A test sets them before the simulation runs. */
    const CollectorService *const *services;
    const char *service_directory;
} SimCollector;

typedef struct {
    SimNode node;
    Podprof__Request request;
    Podprof__CaptureRequest capture;
    Podprof__FetchRequest fetch;
    int64_t next_request;
    bool finished;
} SimOperator;

/* What the schedules exercised. */
typedef struct {
    unsigned stored, missing, resumed, merged_again, restarts, evicted, fetched, refused, cancelled;
    unsigned deleted, names_reused, collector_stalls, landed_in_merge;
} SimCounts;

struct Sim {
    uint32_t seed;
    bool verbose;
    /* If set, it may change any message, and so the promises are not checked. */
    void (*tamper)(uint8_t *message, size_t size, void *context);
    void *tamper_context;
    Arena *arena;
    GRand *random;
    int64_t now, event_count, calm_from;
    GSequence *events;
    double loss, duplication;
    int64_t max_delay;
    PeerId last_peer;
    SimNode fate;
    SimNode *nodes[1 + SIM_MAX_HOSTS + SIM_MAX_OPERATORS];
    SimCollector collector;
    SimHost hosts[SIM_MAX_HOSTS];
    SimOperator operators[SIM_MAX_OPERATORS];
    size_t node_count, host_count, operator_count;
    GHashTable *traces; /* "CAPTURE/HOST/LABEL" to SimTrace */
    SimCounts *counts;
};

/* Without `faults` the network is perfect and nothing fails. */
Sim *sim_new(uint32_t seed, bool faults, SimCounts *counts);
void sim_free(Sim *sim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sim, sim_free)

void sim_run_until(Sim *sim, int64_t time);

/* What is still wrong or unfinished, or NULL once every run has come to a sound end. */
const char *sim_outstanding(Sim *sim);

/* For the parts of the simulation. */
#define sim_require(sim, condition)                                                                \
    ((condition) || (sim)->tamper ? (void)0 : sim_break(sim, #condition))
void sim_break(const Sim *sim, const char *promise) G_GNUC_NORETURN;
#define SIM_EPOCH (1800000000 * SECOND)
bool sim_chance(Sim *sim, double probability); /* never, once the faults are over */
int64_t sim_between(Sim *sim, int64_t low, int64_t high);
SimEvent *sim_schedule(SimNode *node, int64_t delay, void (*happen)(SimEvent *event));
void sim_transmit(SimNode *from, SimNode *to, const Envelope *envelope);
void sim_log(void *data, const char *line);
void sim_reconnect(SimNode *node);
char *sim_trace_key(int64_t capture_id, const char *host, const char *label);
FileFacts *sim_facts(Arena *arena, const void *data, size_t size);
void sim_host_init(SimHost *host, size_t index);
void sim_collector_init(SimCollector *collector);
Manifest *sim_saved_manifest(Sim *sim, Arena *arena, const char *name);
bool sim_holds(Sim *sim, const char *run, const char *trace, Part part, GBytes *contents);
void sim_operator_init(SimOperator *user, size_t index);
/* The name that several operators may ask for. */
#define SIM_SHARED_RUN "shared"
bool sim_was_deleted(const Sim *sim, int64_t capture_id);
bool sim_was_cancelled(const Sim *sim, int64_t capture_id);
