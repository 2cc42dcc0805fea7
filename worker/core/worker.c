/* The session with the collector: heartbeats, the clock and the services. */
#include "worker/core/state.h"

#define DEFAULT_HOST_TIMEOUT (10 * SECOND)
#define GREETING_INTERVAL SECOND
#define IDLE_PING_GAP (20 * MILLISECOND)
#define PING_TIMEOUT (500 * MILLISECOND)
/* A measurement that overruns by this much, as on a slow link, ends with the answers it has. */
#define MEASUREMENT_ALLOWANCE SECOND

enum { HEARTBEATS_PER_TIMEOUT = 3, PINGS_PER_MEASUREMENT = 10 };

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
        .targets = g_new0(ProbedTarget, config->target_count),
        .items = g_ptr_array_new_with_free_func(item_free),
    };
    for (size_t i = 0; i < config->target_count; i++)
        probes_set_result(worker, i, &(TargetResult){TARGET_UNKNOWN, ""});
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
    VEC_FREE(&worker->services);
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
    status.n_targets = probes_list_statuses(worker, targets);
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
    return g_rand_double_range(worker->random, 0.5, 1.5) * worker->measurement.gap;
}

void worker_measure_clock(Worker *worker, int64_t ping_gap)
{
    int64_t now = worker_now(worker).steady;
    worker->measurement = (ClockMeasurement){.running = true, .gap = ping_gap};
    worker->measurement.next_ping = now + random_gap(worker);
    worker->measurement.deadline = now + PINGS_PER_MEASUREMENT * ping_gap + MEASUREMENT_ALLOWANCE;
}

static void take_clock_sample(Worker *worker, const Podprof__ClockProbe *probe)
{
    clock_range_add(&worker->clock, probe->worker_ns, probe->collector_ns, worker_now(worker));
}

static void on_pong(Worker *worker, const Podprof__ClockProbe *pong)
{
    ClockMeasurement *measurement = &worker->measurement;
    if (!measurement->running)
        return;
    /* Start afresh: if either clock was set since the last measurement, its range is wrong. */
    if (measurement->answers++ == 0)
        worker->clock = (ClockRange){0};
    take_clock_sample(worker, pong);
    measurement->next_ping = worker_now(worker).steady + random_gap(worker);
}

static int64_t advance_measurement(Worker *worker, Instant now)
{
    ClockMeasurement *measurement = &worker->measurement;
    if (!measurement->running)
        return NEVER;
    if (measurement->answers >= PINGS_PER_MEASUREMENT || now.steady >= measurement->deadline) {
        measurement->running = false;
        if (worker->capture.phase == CAPTURE_OVER)
            worker->next_status = 0;
        return NEVER;
    }
    if (now.steady >= measurement->next_ping) {
        Podprof__ClockProbe ping = PODPROF__CLOCK_PROBE__INIT;
        ping.worker_ns = now.wall;
        worker_send(worker, ENVELOPE(PING, ping, &ping));
        measurement->next_ping = now.steady + PING_TIMEOUT;
    }
    return MIN(measurement->next_ping, measurement->deadline);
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
            item->unknown_to_collector = false;
        if (!worker->measurement.running)
            worker_measure_clock(worker, IDLE_PING_GAP);
    }
    take_clock_sample(worker, welcome->clock);
}

void worker_add_service(Worker *worker, const WorkerService *service, void *state)
{
    VEC_PUSH(&worker->services, (AddedService){service, state});
}

void worker_send_service(Worker *worker, const WorkerService *from, ProtobufCBinaryData payload)
{
    Podprof__ServiceMessage message = PODPROF__SERVICE_MESSAGE__INIT;
    message.service = (char *)from->name;
    message.payload = payload;
    worker_send(worker, ENVELOPE(SERVICE, service, &message));
}

static void on_service_message(Worker *worker, const Podprof__ServiceMessage *message)
{
    VEC_EACH(added, &worker->services) {
        if (g_str_equal(added->service->name, message->service))
            added->service->receive(added->state, message->payload, worker_now(worker).steady);
    }
}

static int64_t advance_services(Worker *worker, Instant now)
{
    int64_t next = NEVER;
    VEC_EACH(added, &worker->services) {
        int64_t due = added->service->advance(added->state, now.steady);
        next = MIN(next, due);
    }
    return next;
}

bool worker_is_connected(const Worker *worker)
{
    return worker->collector_id;
}

bool worker_is_recording(const Worker *worker)
{
    return recording_is_active(worker) || worker->summaries_running;
}

bool worker_services_are_busy(const Worker *worker)
{
    bool any = false;
    VEC_EACH(added, &worker->services)
        any |= added->service->is_busy &&
               added->service->is_busy(added->state, worker_now(worker).steady);
    return any;
}

void worker_drain(Worker *worker)
{
    Podprof__Stop stop = PODPROF__STOP__INIT;
    stop.capture_id = worker->capture.id;
    worker->draining = true;
    worker->next_status = 0;
    recording_stop(worker, &stop);
    VEC_EACH(added, &worker->services)
        added->service->drain(added->state);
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
            probes_ask_all(worker);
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
    case BODY(SERVICE):
        on_service_message(worker, in->service);
        break;
    default:
        break;
    }
}

static int64_t advance_session(Worker *worker, Instant now)
{
    int64_t silence_limit = worker->host_timeout * 3 / 2;
    if (now.steady >= worker->heard_at + silence_limit) {
        if (worker->collector_id)
            worker_log(worker, "the collector has gone silent; trying on, and keeping every trace");
        worker->collector_id = 0;
        worker->heard_at = now.steady;
        worker->io.reconnect(worker->context);
    }
    if (now.steady >= worker->next_status)
        send_status(worker, false);
    return MIN(worker->next_status, worker->heard_at + silence_limit);
}

int64_t worker_advance(Worker *worker)
{
    /* Before and after the recording, which both waits for a clock measurement and starts one. */
    advance_measurement(worker, worker_now(worker));
    int64_t recording = recording_advance(worker);
    Instant now = worker_now(worker);
    int64_t measurement = advance_measurement(worker, now);
    int64_t probes = probes_advance(worker, now);
    int64_t services = advance_services(worker, now);
    int64_t session = advance_session(worker, now);
    return MIN(MIN(MIN(recording, measurement), MIN(probes, session)), services);
}
