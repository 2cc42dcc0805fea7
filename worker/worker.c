/* The session with the collector: heartbeats, the clock, and the state of the targets. */
#include "worker/state.h"

#define DEFAULT_HOST_TIMEOUT (10 * SECOND)
#define GREETING_INTERVAL SECOND
/* Every capture probes afresh, so these only keep `podprof hosts` current. */
#define PROBE_INTERVAL_WHILE_UP (20 * SECOND)
#define PROBE_INTERVAL_WHILE_DOWN (5 * SECOND)
#define IDLE_PING_GAP (20 * MILLISECOND)
#define PING_TIMEOUT (500 * MILLISECOND)
/* On a slow link a burst settles for fewer answers. */
#define BURST_ALLOWANCE SECOND

enum { HEARTBEATS_PER_TIMEOUT = 3, PINGS_PER_BURST = 10 };

Instant worker_now(const Worker *worker)
{
    return worker->io.now(worker->context);
}

void worker_log(Worker *worker, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    worker->io.log(worker->context, line);
}

void worker_send(Worker *worker, const Envelope *envelope)
{
    worker->io.send(worker->context, envelope);
}

static void set_target_state(Worker *worker, size_t index, const char *state, const char *cause)
{
    Target *target = &worker->targets[index];
    arena_free(target->arena);
    target->arena = arena_new();
    target->status = MESSAGE_NEW(target->arena, podprof__target_status);
    target->status->label = (char *)worker->config.targets[index].label;
    target->status->address = (char *)worker->config.targets[index].address;
    target->status->state = (char *)state;
    target->status->cause = cause_new(target->arena, cause);
}

Worker *worker_new(const WorkerConfig *config, const WorkerIo *io, void *context)
{
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){
        .config = *config,
        .io = *io,
        .context = context,
        .random = g_rand_new_with_seed(config->spool_id),
        .host_timeout = DEFAULT_HOST_TIMEOUT,
        .heard_at = io->now(context).steady,
        .targets = g_new0(Target, config->target_count),
        .items = g_ptr_array_new_with_free_func(item_free),
    };
    for (size_t i = 0; i < config->target_count; i++)
        set_target_state(worker, i, "unknown", "");
    return worker;
}

void worker_free(Worker *worker)
{
    if (!worker)
        return;
    for (size_t i = 0; i < worker->config.target_count; i++)
        arena_free(worker->targets[i].arena);
    g_free(worker->targets);
    g_ptr_array_unref(worker->items);
    arena_free(worker->capture.arena);
    g_rand_free(worker->random);
    g_free(worker);
}

static void send_status(Worker *worker, bool leaving)
{
    const WorkerConfig *config = &worker->config;
    Instant now = worker_now(worker);
    ClockRange clock = clock_range_at(worker->clock, now.steady);
    TargetStatus *targets[MAX_TARGETS];
    TraceReport *reports[MAX_REPORTS];
    Podprof__WorkerStatus status = PODPROF__WORKER_STATUS__INIT;
    status.name = (char *)config->name;
    status.job = (char *)config->job;
    status.node = (char *)config->node;
    status.roster = (char *)config->roster;
    status.spool_id = config->spool_id;
    status.generation = config->generation;
    status.sequence = ++worker->sequence;
    status.sent_ns = now.wall;
    status.clock_offset_ns = clock_range_offset(clock);
    status.clock_bound_ns = clock_range_bound(clock);
    status.spool_bytes = outbox_bytes(worker);
    status.draining = worker->draining;
    status.leaving = leaving;
    status.targets = targets;
    status.reports = reports;
    for (size_t i = 0; i < config->target_count; i++)
        targets[status.n_targets++] = worker->targets[i].status;
    EACH_ITEM(item, worker) {
        if (item_is_owed(item) && status.n_reports < MAX_REPORTS)
            reports[status.n_reports++] = item->report;
    }
    worker_send(worker, ENVELOPE(STATUS, status, &status));
    int64_t interval = worker->host_timeout / HEARTBEATS_PER_TIMEOUT;
    worker->next_status =
        now.steady + (worker->collector_id ? interval : MIN(interval, GREETING_INTERVAL));
}

void worker_say_goodbye(Worker *worker)
{
    send_status(worker, true);
}

void worker_connected(Worker *worker)
{
    worker->heard_at = worker_now(worker).steady;
    worker->next_status = 0;
}

static int64_t random_gap(Worker *worker)
{
    return g_rand_double_range(worker->random, 0.5, 1.5) * worker->burst.gap;
}

void worker_measure_clock(Worker *worker, int64_t ping_gap)
{
    int64_t now = worker_now(worker).steady;
    worker->burst = (Burst){.running = true, .gap = ping_gap};
    worker->burst.next_ping = now + random_gap(worker);
    worker->burst.deadline = now + PINGS_PER_BURST * ping_gap + BURST_ALLOWANCE;
}

static void take_clock_sample(Worker *worker, const Podprof__ClockProbe *probe)
{
    clock_range_add(&worker->clock, probe->worker_ns, probe->collector_ns, worker_now(worker));
}

static void on_pong(Worker *worker, const Podprof__ClockProbe *pong)
{
    Burst *burst = &worker->burst;
    if (!burst->running)
        return;
    /* Forget the past, which a small step of either clock may have made false. */
    if (burst->answers++ == 0)
        worker->clock = (ClockRange){0};
    take_clock_sample(worker, pong);
    burst->next_ping = worker_now(worker).steady + random_gap(worker);
}

static int64_t advance_burst(Worker *worker, Instant now)
{
    Burst *burst = &worker->burst;
    if (!burst->running)
        return NEVER;
    if (burst->answers >= PINGS_PER_BURST || now.steady >= burst->deadline) {
        burst->running = false;
        if (worker->capture.phase == CAPTURE_OVER)
            worker->next_status = 0;
        return NEVER;
    }
    if (now.steady >= burst->next_ping) {
        Podprof__ClockProbe ping = PODPROF__CLOCK_PROBE__INIT;
        ping.worker_ns = now.wall;
        worker_send(worker, ENVELOPE(PING, ping, &ping));
        burst->next_ping = now.steady + PING_TIMEOUT;
    }
    return MIN(burst->next_ping, burst->deadline);
}

static void on_welcome(Worker *worker, const Podprof__Welcome *welcome)
{
    worker->host_timeout = welcome->host_timeout_ms * MILLISECOND;
    if (welcome->collector_id != worker->collector_id) {
        worker_log(worker, "connected to the collector as %s of job %s", worker->config.name,
                   worker->config.job);
        worker->collector_id = welcome->collector_id;
        worker->clock = (ClockRange){0};
        worker->next_status = 0;
        EACH_ITEM(item, worker)
            item->orphan = false;
        if (!worker->burst.running)
            worker_measure_clock(worker, IDLE_PING_GAP);
    }
    take_clock_sample(worker, welcome->clock);
}

static void probe_target(Worker *worker, size_t index)
{
    if (!worker->targets[index].probing)
        worker->io.probe(worker->context, index);
    worker->targets[index].probing = true;
}

void worker_probe_targets(Worker *worker)
{
    for (size_t i = 0; i < worker->config.target_count; i++)
        probe_target(worker, i);
}

void worker_probed(Worker *worker, size_t index, const TargetResult *result)
{
    Target *target = &worker->targets[index];
    const char *state = target_outcome_name(result->outcome);
    target->probing = false;
    target->next_probe =
        worker_now(worker).steady +
        (result->outcome == TARGET_OK ? PROBE_INTERVAL_WHILE_UP : PROBE_INTERVAL_WHILE_DOWN);
    if (g_str_equal(state, target->status->state))
        return;
    set_target_state(worker, index, state, result->message);
    worker->next_status = 0;
    if (result->outcome == TARGET_OK)
        worker_log(worker, "the target %s answers", target->status->address);
    else
        worker_log(worker, "%s", result->message);
}

static int64_t advance_probes(Worker *worker, Instant now)
{
    int64_t next = NEVER;
    if (recording_is_active(worker))
        return next;
    for (size_t i = 0; i < worker->config.target_count; i++) {
        if (now.steady >= worker->targets[i].next_probe)
            probe_target(worker, i);
        if (!worker->targets[i].probing)
            next = MIN(next, worker->targets[i].next_probe);
    }
    return next;
}

void worker_receive(Worker *worker, const Envelope *in)
{
    worker->heard_at = worker_now(worker).steady;
    switch (in->body_case) {
    case BODY(WELCOME):
        on_welcome(worker, in->welcome);
        break;
    case BODY(PONG):
        on_pong(worker, in->pong);
        break;
    case BODY(POLL):
        if (in->poll->probe_targets)
            worker_probe_targets(worker);
        else
            worker->next_status = 0;
        break;
    case BODY(PREPARE):
        recording_prepare(worker, in->prepare);
        break;
    case BODY(START):
        recording_start(worker, in->start);
        break;
    case BODY(STOP):
        recording_stop(worker, in->stop);
        break;
    case BODY(INQUIRY):
        outbox_answer_inquiry(worker, in->inquiry);
        break;
    case BODY(PULL):
        outbox_answer_pull(worker, in->pull);
        break;
    case BODY(RECEIPT):
        outbox_take_receipt(worker, in->receipt);
        break;
    default:
        break;
    }
}

static int64_t advance_session(Worker *worker, Instant now)
{
    int64_t patience = worker->host_timeout * 3 / 2;
    if (now.steady >= worker->heard_at + patience) {
        if (worker->collector_id)
            worker_log(worker, "the collector has gone silent; trying on, and keeping every trace");
        worker->collector_id = 0;
        worker->heard_at = now.steady;
        worker->io.reconnect(worker->context);
    }
    if (now.steady >= worker->next_status)
        send_status(worker, false);
    return MIN(worker->next_status, worker->heard_at + patience);
}

int64_t worker_advance(Worker *worker)
{
    /* The recording waits for bursts to end, and starts others. */
    advance_burst(worker, worker_now(worker));
    int64_t recording = recording_advance(worker);
    Instant now = worker_now(worker);
    int64_t burst = advance_burst(worker, now);
    int64_t probes = advance_probes(worker, now);
    int64_t session = advance_session(worker, now);
    return MIN(MIN(recording, burst), MIN(probes, session));
}
