#include "collector/core/collector.h"

#include "collector/core/capture.h"
#include "collector/core/intake.h"
#include "collector/core/service.h"

/* A tick walks every trace in memory, so ticks follow the clock and not the messages. */
#define IDLE_TICK (500 * MILLISECOND)
/* A tick that is this late, or half the host time-out, shows that this process was held up. */
#define STALL SECOND

enum { POD_STATUS_FORMAT = 1 };

struct Collector {
    CollectorEnv env;
    Credit credit;
    Registry *registry;
    Runs *runs;
    Captures *captures;
    ServiceSet *services;
};

static RequestTaker on_request;

Collector *collector_new(const CollectorConfig *config, const CollectorIo *io, void *context)
{
    Collector *collector = g_new(Collector, 1);
    *collector = (Collector){
        .env = {*config, *io, context, PODPROF__COUNTERS__INIT, io->now(context).steady},
        .credit = {&collector->env.config},
    };
    collector->env.service_replies = g_queue_new();
    collector->registry = registry_new(&collector->env);
    collector->runs = runs_new(collector->registry, &collector->credit);
    collector->captures = captures_new(collector->registry, collector->runs);
    collector->services = service_set_start(collector->registry, on_request, collector);
    return collector;
}

void collector_free(Collector *collector)
{
    if (!collector)
        return;
    service_set_stop(collector->services);
    captures_free(collector->captures);
    runs_free(collector->runs);
    registry_free(collector->registry);
    for (ServiceReply *kept; (kept = g_queue_pop_head(collector->env.service_replies));)
        arena_free(kept->arena);
    g_queue_free(collector->env.service_replies);
    g_free(collector);
}

bool manifest_is_unfinished(const Manifest *manifest)
{
    bool unfinished = manifest->state == RUN_STATE(CAPTURING) ||
                      manifest->merge == RUN_STATE(CAPTURING) || manifest->hook_due;
    /* A worker offers a new trace unasked, but may never have heard that a raw one was fetched. */
    for (size_t i = 0; i < manifest->n_traces; i++)
        unfinished |=
            manifest->traces[i]->awaited && manifest->traces[i]->status == TRACE_STATUS(SUMMARIZED);
    return manifest->capture_id && unfinished;
}

void collector_resume(Collector *collector, const char *run)
{
    g_autoptr(GError) error = NULL;
    if (runs_open(collector->runs, run, &error))
        env_log(&collector->env, "run %s: taking it up again", run);
    else
        env_log(&collector->env, "%s", error->message);
}

Podprof__PodStatus *collector_status(const Collector *collector, Arena *arena, const char *job)
{
    Podprof__PodStatus *pod = registry_list(collector->registry, arena, job);
    pod->format = POD_STATUS_FORMAT;
    pod->counters = control_copy(arena, &collector->env.counters);
    pod->active_runs = runs_count_capturing(collector->runs);
    return pod;
}

int64_t collector_credit_out(const Collector *collector)
{
    return collector->credit.bytes_out;
}

bool collector_is_busy(const Collector *collector)
{
    return runs_count_capturing(collector->runs) || service_set_is_busy(collector->services);
}

void collector_measure_jobs(const Collector *collector, JobMetrics *metrics)
{
    service_set_measure(collector->services, metrics);
}

static void on_request(void *context, Recipient peer, const Podprof__Request *request)
{
    Collector *collector = context;
    CollectorEnv *env = &collector->env;
    Requester requester = {peer, request->id};
    if (request->kind_case == REQUEST(CAPTURE)) {
        captures_take_request(collector->captures, requester, request->capture);
    } else if (request->kind_case == REQUEST(FETCH)) {
        runs_take_fetch(collector->runs, requester, request->fetch);
    } else if (request->kind_case == REQUEST(HOSTS)) {
        g_autoptr(Arena) arena = arena_new();
        Podprof__Reply reply = PODPROF__REPLY__INIT;
        reply.kind_case = REPLY(HOSTS);
        reply.hosts = collector_status(collector, arena, request->hosts->job);
        env_reply(env, requester, &reply);
    } else if (request->kind_case == REQUEST(RUNS)) {
        env->io.list_runs(env->context, requester, request->runs->job);
    } else if (request->kind_case == REQUEST(REMOVE)) {
        runs_take_removal(collector->runs, requester, request->remove->run);
    } else if (request->kind_case == REQUEST(SERVICE)) {
        service_set_from_operator(collector->services, requester, request->service);
    }
}

static Podprof__ClockProbe answer_probe(const CollectorEnv *env, int64_t worker_ns)
{
    Podprof__ClockProbe probe = PODPROF__CLOCK_PROBE__INIT;
    probe.worker_ns = worker_ns;
    probe.collector_ns = env->io.now(env->context).wall;
    return probe;
}

static void on_status(Collector *collector, Recipient peer, const Podprof__WorkerStatus *status)
{
    const CollectorEnv *env = &collector->env;
    Host *host = registry_admit(collector->registry, peer, status);
    if (!host)
        return;
    Podprof__ClockProbe clock = answer_probe(env, status->sent_ns);
    Podprof__Welcome welcome = PODPROF__WELCOME__INIT;
    welcome.collector_id = env->config.id;
    welcome.host_timeout_ms = env->config.host_timeout / MILLISECOND;
    welcome.clock = &clock;
    host_send(host, ENVELOPE(WELCOME, welcome, &welcome));
    for (size_t i = 0; i < status->n_reports; i++)
        runs_take_report(collector->runs, host, status->reports[i]);
}

static void on_worker_message(Collector *collector, Recipient peer, const Envelope *in)
{
    const CollectorEnv *env = &collector->env;
    if (in->body_case == BODY(STATUS)) {
        on_status(collector, peer, in->status);
        return;
    }
    Host *host = registry_find_peer(collector->registry, peer.id);
    if (!host) {
        /* Only a status says which host is on a connection. */
        Podprof__Poll poll = PODPROF__POLL__INIT;
        env_send(env, peer, ENVELOPE(POLL, poll, &poll));
        return;
    }
    host->heard_at = env_now(env);
    if (in->body_case == BODY(PING)) {
        Podprof__ClockProbe pong = answer_probe(env, in->ping->worker_ns);
        host_send(host, ENVELOPE(PONG, pong, &pong));
    } else if (in->body_case == BODY(READY)) {
        captures_take_ready(collector->captures, host, in->ready);
    } else if (in->body_case == BODY(REPORT)) {
        runs_take_report(collector->runs, host, in->report);
    } else if (in->body_case == BODY(CHUNK)) {
        runs_take_chunk(collector->runs, host, in->chunk);
    } else if (in->body_case == BODY(SERVICE)) {
        service_set_from_host(collector->services, host->status, in->service);
    }
}

void collector_receive(Collector *collector, Sender from, const void *data, size_t size)
{
    CollectorEnv *env = &collector->env;
    unsigned newest = env->config.protocol_version;
    /* A peer reads only its own version, so it is answered in that if it can be. */
    Recipient peer = {from.id, MIN(envelope_version(data, size) ?: newest, newest)};
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    Envelope *in = envelope_unpack_up_to(newest, arena, data, size, &error);
    if (!in)
        env_refuse(env, peer, arena_printf(arena, "the collector refuses: %s", error->message));
    else if (in->body_case == BODY(REQUEST) && !from.may_operate)
        env_refuse(env, peer,
                   "a worker's key cannot start a capture or read a run; use operator.key");
    else if (in->body_case == BODY(REQUEST))
        on_request(collector, peer, in->request);
    else if (!from.may_work)
        env_refuse(env, peer, "an operator's key cannot join as a worker; use worker.key");
    else
        on_worker_message(collector, peer, in);
}

void collector_saved(void *ticket, const char *problem)
{
    run_saved(ticket, problem);
}

void collector_worked_aside(void *ticket)
{
    service_set_worked_aside(ticket);
}

bool collector_remove_run(Collector *collector, const char *run, GError **error)
{
    return runs_remove(collector->runs, run, error);
}

void collector_committed(void *ticket, CommitOutcome outcome, const char *problem)
{
    intake_committed(ticket, outcome, problem);
}

void collector_merged(void *ticket, const MergeResult *result)
{
    runs_merged(ticket, result);
}

void collector_hook_ended(void *ticket)
{
    runs_hook_ended(ticket);
}

void collector_reply(Collector *collector, Requester to, Podprof__Reply *reply)
{
    env_reply(&collector->env, to, reply);
}

static void tick(Collector *collector, int64_t now)
{
    CollectorEnv *env = &collector->env;
    if (now - env->next_tick > MIN(STALL, env->config.host_timeout / 2))
        collector->registry->listening_since = now;
    credit_refill(&collector->credit, now - env->ticked_at);
    env->ticked_at = now;
    env->next_tick = now + IDLE_TICK;
    captures_advance(collector->captures);
    runs_advance(collector->runs);
    registry_advance(collector->registry);
}

int64_t collector_advance(Collector *collector)
{
    int64_t now = env_now(&collector->env);
    if (now >= collector->env.next_tick)
        tick(collector, now);
    intake_pull(&collector->credit, env_now(&collector->env));
    int64_t services_due = service_set_advance(collector->services);
    return MIN(collector->env.next_tick, services_due);
}
