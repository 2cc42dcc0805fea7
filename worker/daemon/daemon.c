#include "worker/daemon/daemon.h"

#include <malloc.h>
#include <signal.h>

#include "common/log.h"
#include "common/text.h"
#include "net/zmq/link.h"
#include "worker/daemon/producer.h"

/* The hosts of one job may start this far apart. */
#define FIRST_CONNECTION_TIMEOUT (120 * SECOND)

struct WorkerDaemon {
    Loop *loop;
    WorkerOptions options;
    Spool *spool;
    CollectorLink *link;
    Producer *producer;
    Worker *worker;
    Services *services;
    LoopEvent *wake, *terminate, *interrupt;
    int64_t drain_deadline, lonely_at;
    bool had_work;
    GError *refusal;
};

static Instant io_now(G_GNUC_UNUSED void *io)
{
    return clock_now();
}

static void io_log(G_GNUC_UNUSED void *io, const char *line)
{
    log_info("%s", line);
}

static void io_send(void *io, const Envelope *envelope)
{
    g_autoptr(GBytes) message = envelope_pack(envelope);
    link_send(((WorkerDaemon *)io)->link, message);
}

static void io_reconnect(void *io)
{
    link_reset(((WorkerDaemon *)io)->link);
}

static void io_probe(void *io, size_t target)
{
    producer_probe(((WorkerDaemon *)io)->producer, target);
}

static void io_prepare(void *io)
{
    producer_prepare(((WorkerDaemon *)io)->producer);
}

static void io_record(void *io, size_t target, const TraceId *id, const TargetRequest *request)
{
    producer_record(((WorkerDaemon *)io)->producer, target, id, request);
}

static void io_end_recordings(void *io, bool discard)
{
    producer_end(((WorkerDaemon *)io)->producer, discard);
}

static void io_summarize(void *io, const TraceId *id)
{
    producer_summarize(((WorkerDaemon *)io)->producer, id);
}

static bool io_save(void *io, const SpoolEntry *entry, GError **error)
{
    return spool_save(((WorkerDaemon *)io)->spool, entry, error);
}

static void io_remove(void *io, const TraceId *id)
{
    spool_remove(((WorkerDaemon *)io)->spool, id);
}

static bool io_read(void *io, const Podprof__Pull *pull, void *buffer, GError **error)
{
    return spool_read(((WorkerDaemon *)io)->spool, pull, buffer, error);
}

static int64_t io_free_bytes(void *io)
{
    return spool_free_bytes(((WorkerDaemon *)io)->spool);
}

static const WorkerIo daemon_io = {
    .now = io_now,
    .log = io_log,
    .send = io_send,
    .reconnect = io_reconnect,
    .probe = io_probe,
    .prepare = io_prepare,
    .record = io_record,
    .end_recordings = io_end_recordings,
    .summarize = io_summarize,
    .save = io_save,
    .remove = io_remove,
    .read = io_read,
    .free_bytes = io_free_bytes,
};

static void tell_of_trouble(WorkerDaemon *daemon, const char *why, bool is_key)
{
    daemon->lonely_at = NEVER;
    if (daemon->options.in_trouble)
        daemon->options.in_trouble(why, is_key, daemon->options.context);
}

static void on_wake(EVENT_ARGUMENTS, void *context)
{
    WorkerDaemon *daemon = context;
    int64_t next = worker_advance(daemon->worker), now = clock_now().steady;
    bool has_work = worker_traces_owed(daemon->worker) > 0;
    bool must_stay = has_work || worker_services_are_busy(daemon->worker);
    if (daemon->drain_deadline != NEVER && (!must_stay || now >= daemon->drain_deadline))
        event_base_loopbreak(daemon->loop);
    if (now >= daemon->lonely_at) {
        g_autofree char *why =
            g_strdup_printf("the collector at %s does not answer", daemon->options.collector);
        tell_of_trouble(daemon, why, false);
    }
    /* The worker's memory may count against its job's limit. */
    if (daemon->had_work && !has_work)
        malloc_trim(0);
    daemon->had_work = has_work;
    loop_set_timer(daemon->wake, MIN(next, daemon->drain_deadline) - now);
}

static void wake(WorkerDaemon *daemon)
{
    event_active(daemon->wake, EV_TIMEOUT, 0);
}

static void give_up(WorkerDaemon *daemon, const char *why)
{
    if (!daemon->refusal)
        fail(&daemon->refusal, "%s", why);
    event_base_loopbreak(daemon->loop);
}

static void on_received(const void *data, size_t size, void *context)
{
    WorkerDaemon *daemon = context;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    Envelope *in = envelope_unpack(arena, data, size, &error);
    if (!in) {
        give_up(daemon, arena_printf(arena, "cannot talk to the collector at %s: %s",
                                     daemon->options.collector, error->message));
    } else if (in->body_case == BODY(REFUSAL)) {
        give_up(daemon, in->refusal->reason);
    } else {
        worker_receive(daemon->worker, in);
        wake(daemon);
    }
}

static void on_connected(void *context)
{
    WorkerDaemon *daemon = context;
    daemon->lonely_at = NEVER;
    worker_connected(daemon->worker);
    wake(daemon);
}

static void on_rejected(const char *why, bool certain, void *daemon)
{
    tell_of_trouble(daemon, why, true);
    if (certain)
        give_up(daemon, why);
    else
        log_error("%s", why);
}

static void on_stop_signal(EVENT_ARGUMENTS, void *context)
{
    WorkerDaemon *daemon = context;
    bool first = daemon->drain_deadline == NEVER;
    daemon->drain_deadline = first ? clock_now().steady + daemon->options.drain_timeout_ns : 0;
    if (first && worker_traces_owed(daemon->worker))
        log_info("finishing uploads before stopping; a second signal stops at once");
    worker_drain(daemon->worker);
    wake(daemon);
}

WorkerDaemon *worker_daemon_new(Loop *loop, const WorkerOptions *options, GError **error)
{
    static const LinkEvents link_events = {on_received, on_connected, on_rejected};
    g_autoptr(WorkerDaemon) daemon = g_new(WorkerDaemon, 1);
    *daemon = (WorkerDaemon){
        .loop = loop,
        .options = *options,
        .wake = evtimer_new(loop, on_wake, daemon),
        .terminate = loop_on_signal(loop, SIGTERM, on_stop_signal, daemon),
        .interrupt = loop_on_signal(loop, SIGINT, on_stop_signal, daemon),
        .drain_deadline = NEVER,
        .lonely_at = clock_now().steady + FIRST_CONNECTION_TIMEOUT,
    };
    WorkerConfig *config = &daemon->options.config;
    daemon->link = link_open(loop, options->collector, options->keys, MAX_MESSAGE_BYTES,
                             &link_events, daemon, error);
    if (daemon->link)
        daemon->spool = spool_open(loop, options->spool, config, error);
    if (!daemon->spool)
        return NULL;
    config->spool_id = daemon->spool->id;
    config->generation = daemon->spool->generation;
    daemon->worker = worker_new(config, &daemon_io, daemon);
    daemon->producer = producer_new(loop, daemon->worker, daemon->wake, config, daemon->spool,
                                    options->child_memory_bytes, error);
    if (!daemon->producer)
        return NULL;
    spool_restore(daemon->spool, daemon->worker);
    const ServiceHost host = {loop, daemon->worker, daemon->wake, &daemon->options.services};
    daemon->services = services_open(&host, error);
    if (!daemon->services)
        return NULL;
    wake(daemon);
    return g_steal_pointer(&daemon);
}

void worker_daemon_free(WorkerDaemon *daemon)
{
    if (!daemon)
        return;
    services_close(daemon->services);
    producer_free(daemon->producer);
    worker_free(daemon->worker);
    link_close(daemon->link);
    spool_close(daemon->spool);
    event_free(daemon->wake);
    event_free(daemon->terminate);
    event_free(daemon->interrupt);
    g_clear_error(&daemon->refusal);
    g_free(daemon);
}

static void serve_while_needed(WorkerDaemon *daemon)
{
    const char *needed = services_needed_by_job(daemon->services);
    if (!needed)
        return;
    log_error("%s; serving on until stopped, since a job depends on %s", daemon->refusal->message,
              needed);
    while (daemon->drain_deadline == NEVER)
        event_base_loop(daemon->loop, EVLOOP_ONCE);
}

bool worker_daemon_run(WorkerDaemon *daemon, GError **error)
{
    log_info("looking for the collector at %s; the spool is %s", daemon->options.collector,
             daemon->spool->directory);
    event_base_dispatch(daemon->loop);
    size_t owed = worker_traces_owed(daemon->worker);
    if (owed)
        log_warning("stopping with %zu trace%s not uploaded; what is in %s goes to the collector "
                    "when this worker starts again",
                    owed, plural(owed), daemon->spool->directory);
    if (daemon->refusal) {
        serve_while_needed(daemon);
        return fail(error, "%s", daemon->refusal->message);
    }
    worker_say_goodbye(daemon->worker);
    return true;
}

size_t worker_daemon_traces_owed(const WorkerDaemon *daemon)
{
    return worker_traces_owed(daemon->worker);
}

const char *worker_daemon_spool(const WorkerDaemon *daemon)
{
    return daemon->spool->directory;
}
