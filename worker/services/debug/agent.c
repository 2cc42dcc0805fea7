#include "worker/services/debug/agent.h"

#include <inttypes.h>

/* How long a record waits for others to share its message. */
#define GATHER_TIME (50 * MILLISECOND)
#define FIRST_RETRY (250 * MILLISECOND)
#define LONGEST_RETRY (4 * SECOND)

enum { REMEMBERED_CHANGES = 32 };

typedef struct {
    int64_t ticket;
    bool accepted;
} Change;

struct DebugAgent {
    Worker *worker;
    Backlog *backlog;
    Listener *listener;
    int64_t session, ticket;
    int64_t next_report; /* NEVER if all has been acknowledged */
    int64_t retry_after, sent_until;
    bool was_full; /* the last report left items behind */
    bool listening, leaving, has_started;
    Change changes[REMEMBERED_CHANGES]; /* a ring */
    size_t change_count;
};

static const WorkerService service;

static void send_report(DebugAgent *agent, int64_t now)
{
    g_autoptr(Arena) arena = arena_new();
    DebugReport *report = MESSAGE_NEW(arena, podprof__debug_report);
    report->format = DEBUG_FORMAT;
    report->session = agent->session;
    report->listening = agent->listening;
    report->leaving = agent->leaving;
    report->ticket = agent->ticket;
    for (size_t i = 0; i < MIN(agent->change_count, REMEMBERED_CHANGES); i++) {
        if (agent->changes[i].accepted)
            MESSAGE_APPEND(arena, report, accepted, agent->changes[i].ticket);
        else
            MESSAGE_APPEND(arena, report, refused, agent->changes[i].ticket);
    }
    backlog_fill(agent->backlog, arena, report);
    worker_send_service(agent->worker, &service, message_pack(arena, report));
    agent->was_full = report->waiting;
    agent->sent_until = report->first + report->n_items;
    agent->next_report = now + agent->retry_after;
    agent->retry_after = MIN(2 * agent->retry_after, LONGEST_RETRY);
}

static int64_t advance(void *state, int64_t now)
{
    DebugAgent *agent = state;
    /* Report once even without records, so that the collector knows to expect this listener. */
    bool must_greet = agent->listening && !agent->has_started;
    agent->has_started = true;
    if (agent->next_report == NEVER && (must_greet || backlog_length(agent->backlog)))
        agent->next_report = now + GATHER_TIME;
    if (now >= agent->next_report)
        send_report(agent, now);
    return agent->next_report;
}

static void take_acknowledgement(DebugAgent *agent, int64_t next, int64_t now)
{
    enum { WORTH_A_BATCH = 256 };
    backlog_acknowledge(agent->backlog, next);
    if (next < agent->sent_until)
        return;
    agent->retry_after = FIRST_RETRY;
    bool is_worth_it = agent->was_full || backlog_length(agent->backlog) >= WORTH_A_BATCH;
    agent->next_report = is_worth_it ? now : NEVER;
}

/* Each ticket is applied once only, so that a late repeat cannot undo a newer change. */
static void change_watch(DebugAgent *agent, const DebugOrder *order)
{
    for (size_t i = 0; i < REMEMBERED_CHANGES; i++) {
        if (agent->changes[i].ticket == order->ticket)
            return;
    }
    agent->changes[agent->change_count++ % REMEMBERED_CHANGES] =
        (Change){order->ticket, listener_set_watch(agent->listener, order->watch)};
}

static void receive(void *state, ProtobufCBinaryData payload, int64_t now)
{
    DebugAgent *agent = state;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    DebugOrder *order = debug_unpack(arena, &podprof__debug_order__descriptor, payload, &error);
    if (!order) {
        worker_log(agent->worker, "warning: from the collector: %s", error->message);
    } else if (order->ticket) {
        if (order->watch && agent->listening)
            change_watch(agent, order);
        else
            agent->ticket = order->ticket;
        agent->retry_after = FIRST_RETRY;
        agent->next_report = now;
    } else if (order->session == agent->session) {
        take_acknowledgement(agent, order->next, now);
    }
}

static void drain(void *state)
{
    DebugAgent *agent = state;
    if (!agent->listening)
        return;
    agent->leaving = true;
    agent->next_report = 0;
}

static const WorkerService service = {DEBUG_SERVICE, receive, advance, drain};

DebugAgent *debug_agent_new(Worker *worker, int64_t session, bool listening)
{
    DebugAgent *agent = g_new(DebugAgent, 1);
    *agent = (DebugAgent){
        .worker = worker,
        .backlog = backlog_new(),
        .session = session,
        .next_report = NEVER,
        .retry_after = FIRST_RETRY,
        .listening = listening,
    };
    agent->listener = listener_new(agent->backlog);
    worker_add_service(worker, &service, agent);
    return agent;
}

void debug_agent_free(DebugAgent *agent)
{
    if (backlog_length(agent->backlog))
        worker_log(agent->worker,
                   "warning: stopping with %" PRId64
                   " debug records that the collector has not confirmed",
                   backlog_length(agent->backlog));
    listener_free(agent->listener);
    backlog_free(agent->backlog);
    g_free(agent);
}

Listener *debug_agent_listener(DebugAgent *agent)
{
    return agent->listener;
}

void debug_agent_count_skipped(DebugAgent *agent)
{
    backlog_counts(agent->backlog)->skipped++;
}
