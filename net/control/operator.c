#include "net/control/operator.h"

#include "net/zmq/link.h"

#define REPEAT_INTERVAL SECOND
#define FIRST_ANSWER_TIMEOUT (10 * SECOND)
/* Long enough for a collector to be restarted. */
#define SILENCE_TIMEOUT (60 * SECOND)

enum { UNANSWERED_BEFORE_RESET = 8 };

struct OperatorCall {
    Arena *arena;
    const char *endpoint;
    Podprof__Request *request;
    CollectorLink *link;
    LoopEvent *repeat;
    int unanswered;
    bool answered, finished;
    OperatorEvents events;
    void *context;
};

static void finish(OperatorCall *call, const Podprof__Reply *reply, const GError *error)
{
    if (call->finished)
        return;
    call->finished = true;
    evtimer_del(call->repeat);
    call->events.finished(reply, error, call->context);
}

static void finish_failed(OperatorCall *call, ErrorCode code, const char *why)
{
    g_autoptr(GError) error = g_error_new_literal(PODPROF_ERROR, code, why);
    finish(call, NULL, error);
}

static void send_request(OperatorCall *call)
{
    g_autoptr(GBytes) message = envelope_pack(ENVELOPE(REQUEST, request, call->request));
    link_send(call->link, message);
    loop_set_timer(call->repeat, REPEAT_INTERVAL);
}

static bool answers(const Podprof__Reply *reply, const Podprof__Request *request)
{
    switch (request->kind_case) {
    case REQUEST(HOSTS):
        return reply->kind_case == REPLY(HOSTS);
    case REQUEST(RUNS):
        return reply->kind_case == REPLY(RUNS);
    case REQUEST(REMOVE):
        return reply->kind_case == REPLY(REMOVED);
    case REQUEST(SERVICE):
        return reply->kind_case == REPLY(SERVICE);
    default:
        return reply->kind_case == REPLY(RESULT);
    }
}

static void on_reply(OperatorCall *call, const Podprof__Reply *reply)
{
    call->answered = true;
    call->unanswered = 0;
    if (reply->kind_case == REPLY(FAILURE)) {
        finish_failed(call, ERROR_FAILED, reply->failure->reason);
    } else if (answers(reply, call->request)) {
        finish(call, reply, NULL);
    } else if (reply->kind_case == REPLY(PROGRESS)) {
        if (call->request->kind_case == REQUEST(CAPTURE) && !*call->request->capture->started_run &&
            *reply->progress->run)
            call->request->capture->started_run = arena_strdup(call->arena, reply->progress->run);
        if (call->events.progress)
            call->events.progress(reply->progress, call->context);
    }
}

static void on_received(const void *data, size_t size, void *context)
{
    OperatorCall *call = context;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    Envelope *in = envelope_unpack(arena, data, size, &error);
    if (!in) {
        g_prefix_error(&error, "cannot talk to the collector at %s: ", call->endpoint);
        finish(call, NULL, error);
    } else if (in->body_case == BODY(REFUSAL)) {
        finish_failed(call, ERROR_FAILED, in->refusal->reason);
    } else if (in->body_case == BODY(REPLY) && in->reply->id == call->request->id &&
               !call->finished) {
        on_reply(call, in->reply);
    }
}

static void on_connected(void *context)
{
    OperatorCall *call = context;
    if (call->answered && !call->finished)
        send_request(call);
}

static void on_rejected(const char *why, bool certain, void *context)
{
    OperatorCall *call = context;
    if (certain || !call->answered)
        finish_failed(call, ERROR_FAILED, why);
}

static void on_repeat(EVENT_ARGUMENTS, void *context)
{
    OperatorCall *call = context;
    int64_t silence = ++call->unanswered * REPEAT_INTERVAL;
    if (silence >= (call->answered ? SILENCE_TIMEOUT : FIRST_ANSWER_TIMEOUT)) {
        finish_failed(call, ERROR_NO_ANSWER,
                      arena_printf(call->arena, "the collector at %s %s", call->endpoint,
                                   call->answered
                                       ? "stopped answering; it finishes the run when it is "
                                         "back, which `podprof runs` shows"
                                       : "does not answer; start `podprof collector`, or "
                                         "name another with --collector"));
        return;
    }
    if (call->unanswered % UNANSWERED_BEFORE_RESET == 0)
        link_reset(call->link);
    send_request(call);
}

OperatorCall *operator_call(Loop *loop, const char *endpoint, const Keys *keys,
                            const Podprof__Request *request, const OperatorEvents *events,
                            void *context, GError **error)
{
    static const LinkEvents link_events = {on_received, on_connected, on_rejected};
    g_autoptr(OperatorCall) call = g_new0(OperatorCall, 1);
    call->arena = arena_new();
    call->endpoint = arena_strdup(call->arena, endpoint);
    call->request = control_copy(call->arena, request);
    call->request->id = control_new_id();
    call->repeat = evtimer_new(loop, on_repeat, call);
    call->events = *events;
    call->context = context;
    if (!request_check(call->request, error))
        return NULL;
    call->link = link_open(loop, endpoint, keys, MAX_REPLY_BYTES, &link_events, call, error);
    if (!call->link)
        return NULL;
    send_request(call);
    return g_steal_pointer(&call);
}

void operator_wish(OperatorCall *call, Podprof__CaptureRequest__Wish wish)
{
    call->request->capture->wish = wish;
    if (!call->finished)
        send_request(call);
}

void operator_call_free(OperatorCall *call)
{
    if (!call)
        return;
    link_close(call->link);
    event_free(call->repeat);
    arena_free(call->arena);
    g_free(call);
}

typedef struct {
    Loop *loop;
    Arena *arena;
    Podprof__Reply *reply;
    GError **error;
} Question;

static void on_answered(const Podprof__Reply *reply, const GError *error, void *context)
{
    Question *question = context;
    if (reply)
        question->reply = control_copy(question->arena, reply);
    else
        g_propagate_error(question->error, g_error_copy(error));
    event_base_loopbreak(question->loop);
}

Podprof__Reply *operator_ask(Arena *arena, const char *endpoint, const Keys *keys,
                             const Podprof__Request *request, GError **error)
{
    g_autoptr(Loop) loop = loop_new();
    Question question = {loop, arena, .error = error};
    g_autoptr(OperatorCall) call =
        operator_call(loop, endpoint, keys, request, &(OperatorEvents){.finished = on_answered},
                      &question, error);
    if (call)
        event_base_dispatch(loop);
    return question.reply;
}
