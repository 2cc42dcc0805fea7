/* The simulation's clock, network and faults. */
#include "tests/support/sim.h"

#include <inttypes.h>
#include <xxhash.h>

#include "common/vec.h"

#define STORM (10 * SECOND)

enum { MAX_FAULTS = 10 };

bool sim_chance(Sim *sim, double probability)
{
    return sim->now < sim->calm_from && g_rand_double(sim->random) < probability;
}

int64_t sim_between(Sim *sim, int64_t low, int64_t high)
{
    return low + (int64_t)(g_rand_double(sim->random) * (high - low + 1));
}

void sim_break(const Sim *sim, const char *promise)
{
    fprintf(stderr, "seed %u breaks a promise: %s\n", sim->seed, promise);
    abort();
}

void sim_log(void *data, const char *line)
{
    const SimNode *node = data;
    if (node->sim->verbose)
        printf("%9.4f %s: %s\n", (double)node->sim->now / SECOND, node->name, line);
}

char *sim_trace_key(int64_t capture_id, const char *host, const char *label)
{
    return g_strdup_printf("%" PRId64 "/%s/%s", capture_id, host, label);
}

FileFacts *sim_facts(Arena *arena, const void *data, size_t size)
{
    FileFacts *facts = MESSAGE_NEW(arena, podprof__file_facts);
    facts->size_bytes = size;
    facts->checksum = arena_printf(arena, "%016" PRIx64, XXH3_64bits(data, size));
    return facts;
}

static int compare_events(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
    const SimEvent *x = a, *y = b;
    return COMPARE(x->at, y->at) ?: COMPARE(x->order, y->order);
}

SimEvent *sim_schedule(SimNode *node, int64_t delay, void (*happen)(SimEvent *event))
{
    Sim *sim = node->sim;
    SimEvent *event = g_new(SimEvent, 1);
    *event =
        (SimEvent){sim->now + delay, sim->event_count++, node, node->life, happen, arena_new()};
    g_sequence_insert_sorted(sim->events, event, compare_events, NULL);
    return event;
}

static void deliver(SimEvent *event)
{
    SimNode *node = event->node;
    PeerId peer = GPOINTER_TO_SIZE(event->ticket);
    g_autoptr(GBytes) message = g_bytes_new_static(event->subject, event->number);
    if (node == &node->sim->collector.node || node->peer == peer)
        node->receive(node, peer, message);
}

void sim_transmit(SimNode *from, SimNode *to, const Envelope *envelope)
{
    Sim *sim = from->sim;
    bool lost =
        !to->alive || sim->now < MAX(from->cut_until, to->cut_until) || sim_chance(sim, sim->loss);
    if (sim->verbose) {
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(
            &podprof__envelope__descriptor, envelope->body_case);
        g_autofree char *line =
            g_strdup_printf("%s to %s%s", field->name, to->name, lost ? " (lost)" : "");
        sim_log(from, line);
    }
    for (int copies = lost ? 0 : 1 + sim_chance(sim, sim->duplication); copies > 0; copies--) {
        bool late = sim_chance(sim, 0.3);
        int64_t delay = 100 * MICROSECOND + (late ? sim_between(sim, 0, sim->max_delay) : 0);
        SimEvent *event = sim_schedule(to, delay, deliver);
        event->number = podprof__envelope__get_packed_size(envelope);
        event->subject = arena_alloc(event->arena, event->number, 1);
        podprof__envelope__pack(envelope, event->subject);
        if (sim->tamper)
            sim->tamper(event->subject, event->number, sim->tamper_context);
        event->ticket = GSIZE_TO_POINTER(to == &sim->collector.node ? from->peer : to->peer);
    }
}

void sim_reconnect(SimNode *node)
{
    node->peer = ++node->sim->last_peer;
}

static void start_node(SimNode *node)
{
    sim_log(node, "starts");
    node->alive = true;
    node->wake_at = node->sim->now;
    sim_reconnect(node);
    node->start(node);
}

static void kill_node(SimNode *node)
{
    /* A killed process neither writes nor sends, which the nodes check as they are taken apart. */
    node->alive = false;
    node->kill(node);
    node->life++;
    node->frozen_until = 0;
}

static void on_start(SimEvent *event)
{
    if (!((SimNode *)event->subject)->alive)
        start_node(event->subject);
}

static void on_disk_freed(SimEvent *event)
{
    ((SimNode *)event->subject)->disk_full = false;
}

/* Events of fate belong to no process, and so outlive them all. */
static void schedule_fate(Sim *sim, int64_t delay, void (*happen)(SimEvent *), SimNode *subject)
{
    sim_schedule(&sim->fate, delay, happen)->subject = subject;
}

static void on_fault(SimEvent *event)
{
    enum { KILL, FREEZE, CUT, FULL_DISK, RECONNECT };
    static const char *const names[] = {"is killed", "freezes", "is cut off", "has a full disk",
                                        "loses its connection"};
    SimNode *node = event->subject;
    Sim *sim = node->sim;
    int64_t length = sim_between(sim, MILLISECOND, sim_chance(sim, 0.5) ? SECOND : 6 * SECOND);
    int kind = sim_chance(sim, 0.3) ? KILL : sim_between(sim, KILL, RECONNECT);
    if (!node->alive)
        return;
    sim_log(node, names[kind]);
    if (kind == KILL) {
        kill_node(node);
        sim->counts->restarts++;
        schedule_fate(sim, length, on_start, node);
    } else if (kind == FREEZE) {
        node->frozen_until = sim->now + length;
        sim->counts->collector_stalls += node == &sim->collector.node;
    } else if (kind == CUT) {
        node->cut_until = sim->now + length;
    } else if (kind == FULL_DISK) {
        node->disk_full = true;
        schedule_fate(sim, length, on_disk_freed, node);
    } else {
        sim_reconnect(node);
    }
}

/* By hand, behind the collector's back, or else by asking it. */
static void on_deletion(SimEvent *event)
{
    Sim *sim = event->node->sim;
    SimCollector *collector = &sim->collector;
    const Manifest *manifest = sim_saved_manifest(sim, event->arena, SIM_SHARED_RUN);
    bool deleted = collector->node.alive && sim_between(sim, 0, 1)
                       ? collector_remove_run(collector->collector, SIM_SHARED_RUN, NULL)
                       : g_hash_table_remove(collector->runs, SIM_SHARED_RUN);
    if (deleted)
        sim_log(&collector->node, "has its shared run deleted");
    collector->deleted_captures |= deleted && manifest ? 1U << manifest->capture_id : 0;
    sim->counts->deleted += deleted;
}

static void plan_faults(Sim *sim)
{
    sim->calm_from = STORM;
    sim->loss = sim_chance(sim, 0.7) ? g_rand_double(sim->random) * 0.25 : 0;
    sim->duplication = g_rand_double(sim->random) * 0.2;
    sim->max_delay = sim_chance(sim, 0.3) ? 2 * SECOND : 20 * MILLISECOND;
    for (int64_t i = sim_between(sim, 0, MAX_FAULTS); i > 0; i--) {
        SimNode *victim = sim_chance(sim, 0.35)
                              ? &sim->collector.node
                              : &sim->hosts[sim_between(sim, 0, sim->host_count - 1)].node;
        schedule_fate(sim, sim_between(sim, SECOND, STORM), on_fault, victim);
    }
    for (int64_t i = sim_between(sim, 0, 3); i > 0; i--)
        schedule_fate(sim, sim_between(sim, SECOND, STORM), on_deletion, NULL);
}

static void free_trace(void *data)
{
    SimTrace *trace = data;
    g_bytes_unref(trace->parts[PART(SUMMARY)]);
    g_bytes_unref(trace->parts[PART(RAW)]);
    g_free(trace);
}

static void add_node(Sim *sim, SimNode *node, int64_t latest_start)
{
    node->sim = sim;
    sim->nodes[sim->node_count++] = node;
    schedule_fate(sim, sim_between(sim, latest_start / 8, latest_start), on_start, node);
}

Sim *sim_new(uint32_t seed, bool faults, SimCounts *counts)
{
    Sim *sim = g_new0(Sim, 1);
    sim->seed = seed;
    sim->arena = arena_new();
    sim->random = g_rand_new_with_seed(seed);
    sim->events = g_sequence_new(NULL);
    sim->traces = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_trace);
    sim->counts = counts;
    sim->fate = (SimNode){sim, "fate", .alive = true};
    sim->host_count = faults ? sim_between(sim, 1, SIM_MAX_HOSTS) : 2;
    sim->operator_count = faults ? sim_between(sim, 1, SIM_MAX_OPERATORS) : 1;
    if (faults)
        plan_faults(sim);
    add_node(sim, &sim->collector.node, faults ? SECOND : 0);
    sim_collector_init(&sim->collector);
    for (size_t i = 0; i < sim->host_count; i++) {
        add_node(sim, &sim->hosts[i].node, faults ? SECOND : 0);
        sim_host_init(&sim->hosts[i], i);
    }
    for (size_t i = 0; i < sim->operator_count; i++) {
        add_node(sim, &sim->operators[i].node, faults ? STORM * 2 / 3 : 0);
        sim_operator_init(&sim->operators[i], i);
    }
    return sim;
}

static void free_event(void *event, G_GNUC_UNUSED void *context)
{
    arena_free(((SimEvent *)event)->arena);
    g_free(event);
}

void sim_free(Sim *sim)
{
    for (size_t i = 0; i < sim->node_count; i++) {
        if (sim->nodes[i]->alive)
            kill_node(sim->nodes[i]);
    }
    for (size_t i = 0; i < sim->host_count; i++)
        g_hash_table_unref(sim->hosts[i].entries);
    g_hash_table_unref(sim->collector.runs);
    g_sequence_foreach(sim->events, free_event, NULL);
    g_sequence_free(sim->events);
    g_hash_table_unref(sim->traces);
    g_rand_free(sim->random);
    arena_free(sim->arena);
    g_free(sim);
}

static void handle(Sim *sim, SimEvent *event)
{
    SimNode *node = event->node;
    if (event->life == node->life && sim->now < node->frozen_until) {
        event->at = node->frozen_until;
        event->order = sim->event_count++;
        g_sequence_insert_sorted(sim->events, event, compare_events, NULL);
        return;
    }
    if (event->life == node->life) {
        event->happen(event);
        node->wake_at = sim->now;
    }
    free_event(event, NULL);
}

static int64_t wake_time(const SimNode *node)
{
    return node->alive ? MAX(node->wake_at, node->frozen_until) : NEVER;
}

void sim_run_until(Sim *sim, int64_t time)
{
    for (;;) {
        SimNode *due = sim->nodes[0];
        for (size_t i = 1; i < sim->node_count; i++)
            due = wake_time(sim->nodes[i]) < wake_time(due) ? sim->nodes[i] : due;
        GSequenceIter *first = g_sequence_get_begin_iter(sim->events);
        SimEvent *event = g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
        int64_t next = MIN(wake_time(due), event ? event->at : NEVER);
        sim->now = CLAMP(next, sim->now, MAX(time, sim->now));
        if (next > time)
            return;
        if (!event || wake_time(due) <= event->at) {

            int64_t asked = due->advance(due);
            due->wake_at = MAX(sim->now + MICROSECOND, asked);
        } else {
            g_sequence_remove(first);
            handle(sim, event);
        }
    }
}
