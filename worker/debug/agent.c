#include "worker/debug/agent.h"

#include <inttypes.h>
#include <signal.h>

#include "common/log.h"
#include "net/grpc/server.h"
#include "worker/debug/listener.h"

#define GATHER_TIME (50 * MILLISECOND)
#define FIRST_RETRY (250 * MILLISECOND)
#define LONGEST_RETRY (4 * SECOND)

enum {
    MAX_EVENT_BYTES = 16 << 20, /* TensorFlow cuts its chunks at about 4 MB */
    REMEMBERED_CHANGES = 32,
};

typedef struct {
    int64_t ticket;
    bool accepted;
} Change;

struct DebugAgent {
    Loop *loop;
    WorkerDaemon *daemon;
    Backlog *backlog;
    Listener *listener;
    GrpcServer *server; /* NULL when it is off */
    LoopEvent *send, *terminate, *interrupt;
    int64_t session, ticket;
    int64_t retry_after, sent_until;
    bool has_served, leaving;
    Change changes[REMEMBERED_CHANGES]; /* a ring */
    size_t change_count;
};

static void send_report(EVENT_ARGUMENTS, void *context)
{
    DebugAgent *agent = context;
    g_autoptr(Arena) arena = arena_new();
    DebugReport *report = MESSAGE_NEW(arena, podprof__debug_report);
    report->format = DEBUG_FORMAT;
    report->session = agent->session;
    report->listening = agent->server != NULL;
    report->leaving = agent->leaving;
    report->ticket = agent->ticket;
    for (size_t i = 0; i < MIN(agent->change_count, REMEMBERED_CHANGES); i++) {
        if (agent->changes[i].accepted)
            MESSAGE_APPEND(arena, report, accepted, agent->changes[i].ticket);
        else
            MESSAGE_APPEND(arena, report, refused, agent->changes[i].ticket);
    }
    backlog_fill(agent->backlog, arena, report);
    worker_daemon_send(agent->daemon, DEBUG_SERVICE, message_pack(arena, report));
    agent->sent_until = report->first + report->n_items;
    loop_set_timer(agent->send, agent->retry_after);
    agent->retry_after = MIN(2 * agent->retry_after, LONGEST_RETRY);
}

/* A pending timer is either this delay or the wait for an acknowledgement. */
static void send_soon(DebugAgent *agent)
{
    if (backlog_length(agent->backlog) && !evtimer_pending(agent->send, NULL))
        loop_set_timer(agent->send, GATHER_TIME);
}

static void take_acknowledgement(DebugAgent *agent, int64_t next)
{
    enum { WORTH_A_BATCH = 256 };
    backlog_acknowledge(agent->backlog, next);
    if (next < agent->sent_until)
        return;
    agent->retry_after = FIRST_RETRY;
    evtimer_del(agent->send);
    if (backlog_length(agent->backlog) >= WORTH_A_BATCH)
        loop_set_timer(agent->send, 0);
    send_soon(agent);
}

/* Once only, so that a late repeat cannot undo a newer change. */
static void change_watch(DebugAgent *agent, const DebugOrder *order)
{
    for (size_t i = 0; i < REMEMBERED_CHANGES; i++) {
        if (agent->changes[i].ticket == order->ticket)
            return;
    }
    agent->changes[agent->change_count++ % REMEMBERED_CHANGES] =
        (Change){order->ticket, listener_set_watch(agent->listener, order->watch)};
}

static void on_order(ProtobufCBinaryData payload, void *context)
{
    DebugAgent *agent = context;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    DebugOrder *order = debug_unpack(arena, &podprof__debug_order__descriptor, payload, &error);
    if (!order) {
        log_warning("from the collector: %s", error->message);
    } else if (order->ticket) {
        if (order->watch && agent->server)
            change_watch(agent, order);
        else
            agent->ticket = order->ticket;
        agent->retry_after = FIRST_RETRY;
        event_active(agent->send, EV_TIMEOUT, 0);
    } else if (order->session == agent->session) {
        take_acknowledgement(agent, order->next);
    }
}

static void send_reply(GrpcStream *stream, const GString *reply)
{
    g_autoptr(GrpcBody) body = grpc_body_new(NULL);
    evbuffer_add(body, reply->str, reply->len);
    grpc_stream_send(stream, body);
}

static ListenerStream *events_of(GrpcStream *stream, DebugAgent *agent)
{
    void **data = grpc_stream_data(stream);
    agent->has_served = true;
    return *data ?: (*data = listener_open(agent->listener));
}

static void on_event(GrpcStream *stream, const uint8_t *data, size_t size, void *agent)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    if (listener_receive(events_of(stream, agent), wire_over(data, size), clock_now().wall, reply))
        send_reply(stream, reply);
    send_soon(agent);
}

static void on_run_end(GrpcStream *stream, void *agent)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    listener_close(events_of(stream, agent), reply);
    if (reply->len)
        send_reply(stream, reply);
    grpc_stream_finish(stream, GRPC_OK, NULL);
    send_soon(agent);
}

static void on_cancelled(GrpcStream *stream, void *agent)
{
    g_autoptr(GString) unsent = g_string_new(NULL);
    listener_close(events_of(stream, agent), unsent);
    send_soon(agent);
}

/* tfdbg's Python wrappers send these before a run, and raise if they are refused. */
static void on_source(GrpcStream *stream, G_GNUC_UNUSED const uint8_t *data,
                      G_GNUC_UNUSED size_t size, void *context)
{
    DebugAgent *agent = context;
    g_autoptr(GrpcBody) empty = grpc_body_new(NULL);
    grpc_stream_send(stream, empty);
    grpc_stream_finish(stream, GRPC_OK, NULL);
    backlog_counts(agent->backlog)->skipped++;
    send_soon(agent);
}

static const GrpcMethod methods[] = {
    {"/tensorflow.EventListener/SendEvents", MAX_EVENT_BYTES, on_event, on_run_end, on_cancelled},
    {"/tensorflow.EventListener/SendTracebacks", MAX_EVENT_BYTES, on_source},
    {"/tensorflow.EventListener/SendSourceFiles", MAX_EVENT_BYTES, on_source},
    {NULL},
};

/* Runs before the daemon says goodbye, which it does on a later turn of the loop. */
static void on_stop_signal(evutil_socket_t signal, short what, void *context)
{
    DebugAgent *agent = context;
    agent->leaving = true;
    send_report(signal, what, agent);
}

DebugAgent *debug_agent_new(Loop *loop, WorkerDaemon *daemon, int port)
{
    DebugAgent *agent = g_new(DebugAgent, 1);
    *agent = (DebugAgent){
        .loop = loop,
        .daemon = daemon,
        .backlog = backlog_new(),
        .send = evtimer_new(loop, send_report, agent),
        .session = control_new_id(),
        .retry_after = FIRST_RETRY,
    };
    worker_daemon_add_service(daemon, DEBUG_SERVICE, on_order, agent);
    if (port < 0)
        return agent;
    agent->listener = listener_new(agent->backlog);
    agent->server = grpc_server_new(loop, port, methods, agent);
    agent->terminate = loop_on_signal(loop, SIGTERM, on_stop_signal, agent);
    agent->interrupt = loop_on_signal(loop, SIGINT, on_stop_signal, agent);
    /* Once the collector knows of the listener, it can name this host if it goes missing. */
    loop_set_timer(agent->send, GATHER_TIME);
    return agent;
}

void debug_agent_linger(DebugAgent *agent, const char *why)
{
    if (!agent->has_served)
        return;
    log_error("%s; serving on until stopped, since a job depends on the debug listener", why);
    while (!agent->leaving)
        event_base_loop(agent->loop, EVLOOP_ONCE);
}

void debug_agent_free(DebugAgent *agent)
{
    if (!agent)
        return;
    grpc_server_free(agent->server);
    if (backlog_length(agent->backlog))
        log_warning("stopping with %" PRId64 " debug records that the collector has not confirmed",
                    backlog_length(agent->backlog));
    listener_free(agent->listener);
    backlog_free(agent->backlog);
    g_clear_pointer(&agent->terminate, event_free);
    g_clear_pointer(&agent->interrupt, event_free);
    event_free(agent->send);
    g_free(agent);
}
