#include "worker/targets/ranks/capture.h"

#include "worker/ranks/agent_call.h"
#include "worker/ranks/sampling.h"
#include "worker/targets/grpc/call.h"

#define PORT_TIMEOUT (10 * SECOND)

typedef struct {
    TargetCall call;
    Loop *loop;
    Arena *arena;
    Ranks *ranks;
    TargetRequest request;
    AgentCall *port_lease;
    Resolver *server;
    TargetCall *recording;
    LoopEvent *window_opens, *settled;
    Sampling *sampling;
    RankStacks *stacks;
    bool has_result, is_stopped;
    TargetResult result;
    TargetDone *done;
    void *context;
} RankCapture;

static void cancel(TargetCall *call)
{
    RankCapture *capture = (RankCapture *)call;
    sampling_cancel(capture->sampling);
    target_cancel(capture->recording);
    resolver_free(capture->server);
    agent_call_end(capture->port_lease, NULL);
    event_free(capture->window_opens);
    event_free(capture->settled);
    arena_free(capture->arena);
}

static void on_settled(EVENT_ARGUMENTS, void *context)
{
    RankCapture *capture = context;
    if (!capture->has_result || (capture->sampling && capture->result.outcome == TARGET_OK))
        return;
    if (capture->stacks)
        capture->result.lines = (LineShares){capture->stacks->lines, capture->stacks->n_lines};
    capture->done(&capture->result, capture->context);
    cancel(&capture->call);
}

static void set_result(RankCapture *capture, TargetOutcome outcome, const char *cause)
{
    capture->has_result = true;
    capture->result.outcome = outcome;
    capture->result.message = arena_strdup(capture->arena, cause);
    loop_set_timer(capture->settled, 0);
}

static void fail_rank(RankCapture *capture, TargetOutcome outcome, const char *cause)
{
    set_result(capture, outcome, arena_join(capture->arena, capture->request.member, " ", cause));
}

static void on_recorded(const TargetResult *result, void *context)
{
    RankCapture *capture = context;
    capture->recording = NULL;
    capture->result.origin_ns = result->origin_ns;
    /* After any other outcome the framework may still be at work on the call. */
    bool is_over = result->outcome == TARGET_OK || result->outcome == TARGET_IDLE ||
                   result->outcome == TARGET_BUSY;
    agent_call_end(g_steal_pointer(&capture->port_lease), is_over ? "done" : NULL);
    set_result(capture, result->outcome, result->message);
}

static void record_through_port(RankCapture *capture, int port)
{
    capture->server =
        resolver_new(capture->loop, arena_printf(capture->arena, "127.0.0.1:%d", port));
    capture->recording = profiler_call_start(capture->loop, capture->server, &capture->request,
                                             on_recorded, capture);
    if (capture->is_stopped)
        target_stop(capture->recording);
}

static void on_port_opened(const char *line, void *context)
{
    RankCapture *capture = context;
    guint64 port;
    if (!line)
        fail_rank(capture, TARGET_HUNG,
                  "does not answer: it has ended, is stopped, or keeps the GIL in native code; "
                  "`podprof stacks` shows where");
    else if (g_ascii_string_to_unsigned(line, 10, 1, G_MAXUINT16, &port, NULL))
        record_through_port(capture, (int)port);
    else
        fail_rank(capture, TARGET_FAILED,
                  arena_printf(capture->arena,
                               "cannot open its framework's profiler port (%s); call start_server "
                               "in the job, and use `podprof capture --targets`",
                               line));
}

static void on_sampled(const RankStacks *stacks, void *context)
{
    RankCapture *capture = context;
    capture->sampling = NULL;
    capture->stacks = message_clone(capture->arena, stacks);
    loop_set_timer(capture->settled, 0);
}

static void on_window_opens(EVENT_ARGUMENTS, void *context)
{
    RankCapture *capture = context;
    const RankProcess *process = ranks_find(capture->ranks, capture->request.member);
    int seconds = (int)MAX(capture->request.duration_ms / 1000, 1);
    if (process)
        capture->sampling =
            sampling_start(capture->loop, capture->ranks, process, seconds, on_sampled, capture);
}

static void stop(TargetCall *call)
{
    RankCapture *capture = (RankCapture *)call;
    capture->is_stopped = true;
    evtimer_del(capture->window_opens);
    g_clear_pointer(&capture->sampling, sampling_cancel);
    if (capture->recording)
        target_stop(capture->recording);
    loop_set_timer(capture->settled, 0);
}

static TargetRequest copy_request(Arena *arena, TargetRequest request)
{
    size_t count = request.options ? g_strv_length((char **)request.options) : 0;
    const char **options = arena_array(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        options[i] = arena_strdup(arena, request.options[i]);
    request.options = options;
    request.path = arena_strdup(arena, request.path);
    request.member = arena_strdup(arena, request.member);
    return request;
}

TargetCall *rank_capture_start(Loop *loop, Ranks *ranks, KinetoServer *kineto,
                               const TargetRequest *request, TargetDone *done, void *context)
{
    static const TargetCallKind kind = {stop, cancel};
    Arena *arena = arena_new();
    RankCapture *capture = arena_array(arena, RankCapture, 1);
    *capture = (RankCapture){{&kind},
                             loop,
                             arena,
                             ranks,
                             copy_request(arena, *request),
                             .window_opens = evtimer_new(loop, on_window_opens, capture),
                             .settled = evtimer_new(loop, on_settled, capture),
                             .done = done,
                             .context = context};
    const RankProcess *process = ranks_find(ranks, request->member);
    g_autofree char *socket_path = process ? ranks_socket_path(ranks, process) : NULL;
    if (!process)
        fail_rank(capture, TARGET_DIED, "ended before the window; see the job's log");
    else if (process->header.framework == FRAMEWORK_PYTORCH)
        capture->recording =
            kineto_server_start_process(kineto, process->pid, request, on_recorded, capture);
    else if (process->header.port)
        record_through_port(capture, (uint16_t)process->header.port);
    else
        capture->port_lease =
            agent_call_start(loop, socket_path, "port", PORT_TIMEOUT, on_port_opened, capture);
    loop_set_timer(capture->window_opens, request->start_ns - clock_now().wall);
    return &capture->call;
}
