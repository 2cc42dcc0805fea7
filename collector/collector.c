/* Sorting messages, and the tick that drives everything else. */
#include "collector/state.h"

/* A tick walks every trace in memory, so it follows the clock and not the messages. */
#define BUSY_TICK (20 * MILLISECOND)
#define IDLE_TICK (500 * MILLISECOND)
#define SWEEP_INTERVAL (10 * SECOND)
/* A longer gap between ticks means that this process was held up, and not its hosts. */
#define STALL (2 * SECOND)

int64_t collector_now(const Collector *collector)
{
    return collector->io.now(collector->context).steady;
}

void collector_log(Collector *collector, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    collector->io.log(collector->context, line);
}

Collector *collector_new(const CollectorConfig *config, const CollectorIo *io, void *context)
{
    int64_t now = io->now(context).steady;
    Collector *collector = g_new(Collector, 1);
    *collector = (Collector){
        .config = *config,
        .io = *io,
        .context = context,
        .hosts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, host_free),
        .by_peer = g_hash_table_new(g_int64_hash, g_int64_equal),
        .captures = g_ptr_array_new_with_free_func(capture_free),
        .runs = g_ptr_array_new_with_free_func(run_free),
        .counters = PODPROF__COUNTERS__INIT,
        .listening_since = now,
        .ticked_at = now,
    };
    return collector;
}

void collector_free(Collector *collector)
{
    if (!collector)
        return;
    g_ptr_array_unref(collector->captures);
    g_ptr_array_unref(collector->runs);
    g_hash_table_unref(collector->by_peer);
    g_hash_table_unref(collector->hosts);
    g_free(collector);
}

void collector_refuse(Collector *collector, PeerId peer, const char *why)
{
    Podprof__Refusal refusal = PODPROF__REFUSAL__INIT;
    refusal.reason = (char *)why;
    collector->counters.messages_refused++;
    collector->io.send(collector->context, peer, ENVELOPE(REFUSAL, refusal, &refusal));
}

void collector_reply(Collector *collector, PeerId to, int64_t request_id, Podprof__Reply *reply)
{
    reply->id = request_id;
    collector->io.send(collector->context, to, ENVELOPE(REPLY, reply, reply));
}

void collector_reply_failure(Collector *collector, PeerId to, int64_t request_id, const char *why)
{
    Podprof__Refusal failure = PODPROF__REFUSAL__INIT;
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    failure.reason = (char *)why;
    reply.kind_case = REPLY(FAILURE);
    reply.failure = &failure;
    collector_reply(collector, to, request_id, &reply);
}

void collector_send_progress(Collector *collector, const Watcher *watcher,
                             Podprof__Progress *progress)
{
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    reply.kind_case = REPLY(PROGRESS);
    reply.progress = progress;
    collector_reply(collector, watcher->peer, watcher->request_id, &reply);
}

static void on_request(Collector *collector, PeerId peer, const Podprof__Request *request)
{
    Watcher watcher = {request->id, peer};
    if (request->kind_case == REQUEST(CAPTURE)) {
        capture_request(collector, watcher, request->capture);
    } else if (request->kind_case == REQUEST(FETCH)) {
        watch_fetch(collector, watcher, request->fetch);
    } else if (request->kind_case == REQUEST(HOSTS)) {
        g_autoptr(Arena) arena = arena_new();
        Podprof__Reply reply = PODPROF__REPLY__INIT;
        reply.kind_case = REPLY(HOSTS);
        reply.hosts = collector_status(collector, arena, request->hosts->job);
        collector_reply(collector, peer, request->id, &reply);
    } else {
        collector->io.from_operator(collector->context, peer, request);
    }
}

static Podprof__ClockProbe stamp(const Collector *collector, int64_t worker_ns)
{
    Podprof__ClockProbe probe = PODPROF__CLOCK_PROBE__INIT;
    probe.worker_ns = worker_ns;
    probe.collector_ns = collector->io.now(collector->context).wall;
    return probe;
}

static void on_status(Collector *collector, PeerId peer, const Podprof__WorkerStatus *status)
{
    Host *host = registry_admit(collector, peer, status);
    if (!host)
        return;
    Podprof__ClockProbe clock = stamp(collector, status->sent_ns);
    Podprof__Welcome welcome = PODPROF__WELCOME__INIT;
    welcome.collector_id = collector->config.id;
    welcome.host_timeout_ms = collector->config.host_timeout / MILLISECOND;
    welcome.clock = &clock;
    host_send(collector, host, ENVELOPE(WELCOME, welcome, &welcome));
    for (size_t i = 0; i < status->n_reports; i++)
        trace_take_report(collector, host, status->reports[i]);
}

static void on_worker_message(Collector *collector, PeerId peer, const Envelope *in)
{
    if (in->body_case == BODY(STATUS)) {
        on_status(collector, peer, in->status);
        return;
    }
    Host *host = g_hash_table_lookup(collector->by_peer, &peer);
    if (!host) {
        Podprof__Poll poll = PODPROF__POLL__INIT;
        collector->io.send(collector->context, peer, ENVELOPE(POLL, poll, &poll));
        return;
    }
    host->heard_at = collector_now(collector);
    if (in->body_case == BODY(PING)) {
        Podprof__ClockProbe pong = stamp(collector, in->ping->worker_ns);
        host_send(collector, host, ENVELOPE(PONG, pong, &pong));
    } else if (in->body_case == BODY(READY)) {
        capture_take_ready(collector, host, in->ready);
    } else if (in->body_case == BODY(REPORT)) {
        trace_take_report(collector, host, in->report);
    } else if (in->body_case == BODY(CHUNK)) {
        intake_take_chunk(collector, host, in->chunk);
    } else if (in->body_case == BODY(SERVICE)) {
        collector->io.from_host(collector->context, host->status, in->service);
    }
}

void collector_receive(Collector *collector, Peer from, const void *data, size_t size)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    Envelope *in = envelope_unpack(arena, data, size, &error);
    if (!in)
        collector_refuse(collector, from.id,
                         arena_printf(arena, "the collector refuses: %s", error->message));
    else if (in->body_case == BODY(REQUEST) && !from.may_operate)
        collector_refuse(collector, from.id,
                         "a worker's key cannot start a capture or read a run; use operator.key");
    else if (in->body_case == BODY(REQUEST))
        on_request(collector, from.id, in->request);
    else if (!from.may_work)
        collector_refuse(collector, from.id,
                         "an operator's key cannot join as a worker; use worker.key");
    else
        on_worker_message(collector, from.id, in);
}

void collector_hurry(Collector *collector)
{
    collector->next_tick = MIN(collector->next_tick, collector->ticked_at + BUSY_TICK);
}

static void tick(Collector *collector, int64_t now)
{
    if (now - collector->ticked_at > STALL)
        collector->listening_since = now;
    intake_refill(collector, now - collector->ticked_at);
    collector->ticked_at = now;
    collector->next_tick = now + IDLE_TICK;
    for (size_t i = 0; i < collector->captures->len; i++) {
        collector_hurry(collector);
        if (!capture_advance(collector, collector->captures->pdata[i]))
            g_ptr_array_remove_index(collector->captures, i--);
    }
    for (size_t i = 0; i < collector->runs->len; i++) {
        if (!run_advance(collector->runs->pdata[i]))
            g_ptr_array_remove_index(collector->runs, i--);
    }
    if (now >= collector->next_sweep) {
        collector->next_sweep = now + SWEEP_INTERVAL;
        registry_sweep(collector);
    }
}

int64_t collector_advance(Collector *collector)
{
    int64_t now = collector_now(collector);
    if (now >= collector->next_tick)
        tick(collector, now);
    intake_grant(collector);
    return collector->next_tick;
}
