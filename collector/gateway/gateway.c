#include "collector/gateway/gateway.h"

#include "collector/gateway/monitor.h"
#include "collector/gateway/response.h"
#include "common/log.h"
#include "net/profiler/options.h"
#include "net/profiler/server.h"

/* Stock clients wait for this long, or for twice the duration. */
#define CLIENT_DEADLINE (60 * SECOND)
#define TIME_TO_SEND (15 * SECOND)
#define TIME_FOR_TOOLS (20 * SECOND)

enum { WAIT_MS = 5000, EXPORT_TIMEOUT_MS = 600 * 1000 };

struct Gateway {
    Loop *loop;
    CollectorDaemon *daemon;
    int64_t child_memory_bytes;
    ProfilerServer *server;
    /* Clients retry a failure with the same session id, which would capture the pod again. */
    char *oversized_id, *oversized_text;

    /* The present session. */
    const Xprof__ProfileRequest *request; /* NULL for Monitor */
    int64_t deadline;                     /* steady time */
    LocalCall *call;
    bool window_over;
    GatewayResponse *response;
};

/* Stock clients show a failure's text only in their log, so it goes in ours too. */
static void refuse(Gateway *gateway, GrpcStatus status, const char *text)
{
    log_warning("a gRPC client's request failed: %s", text);
    profiler_server_fail(gateway->server, status, text);
}

static void on_response(GrpcBody *body, void *self)
{
    Gateway *gateway = self;
    gateway->response = NULL;
    profiler_server_answer(gateway->server, body);
}

static void answer_profile(Gateway *gateway, const Podprof__RunResult *result)
{
    g_autoptr(GError) error = NULL;
    int64_t time_left = gateway->deadline - TIME_TO_SEND - clock_now().steady;
    const ToolLimits limits = {MIN(time_left, TIME_FOR_TOOLS), gateway->child_memory_bytes};
    gateway->response = gateway_response_start(gateway->loop, result, gateway->request, limits,
                                               on_response, gateway, &error);
    if (gateway->response)
        return;
    bool oversized = g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC);
    if (oversized && *gateway->request->session_id) {
        g_free(gateway->oversized_id);
        g_free(gateway->oversized_text);
        gateway->oversized_id = g_strdup(gateway->request->session_id);
        gateway->oversized_text = g_strdup(error->message);
    }
    refuse(gateway, oversized ? GRPC_RESOURCE_EXHAUSTED : GRPC_UNAVAILABLE, error->message);
}

static void answer_monitor(Gateway *gateway, const Podprof__RunResult *result)
{
    g_autofree char *text = monitor_describe(result);
    if (result->manifest->state == RUN_STATE(FAILED)) {
        refuse(gateway, GRPC_UNAVAILABLE, text);
        return;
    }
    Xprof__MonitorResponse response = XPROF__MONITOR_RESPONSE__INIT;
    response.data = text;
    g_autoptr(GrpcBody) body = grpc_body_new(&response);
    profiler_server_answer(gateway->server, body);
}

static void on_reply(const Podprof__Reply *reply, void *self)
{
    Gateway *gateway = self;
    if (reply->kind_case == REPLY(PROGRESS)) {
        gateway->window_over = reply->progress->phase > PHASE(RECORDING);
        return;
    }
    if (reply->kind_case == REPLY(FAILURE))
        refuse(gateway, GRPC_UNAVAILABLE, reply->failure->reason);
    else if (gateway->request)
        answer_profile(gateway, reply->result);
    else
        answer_monitor(gateway, reply->result);
    g_clear_pointer(&gateway->call, local_call_free);
}

static void ask(Gateway *gateway, Podprof__CaptureRequest *capture)
{
    Podprof__Request request = PODPROF__REQUEST__INIT;
    request.kind_case = REQUEST(CAPTURE);
    request.capture = capture;
    g_autoptr(GError) error = NULL;
    gateway->window_over = false;
    gateway->call = collector_daemon_call(gateway->daemon, &request, on_reply, gateway, &error);
    if (!gateway->call)
        refuse(gateway, GRPC_INVALID_ARGUMENT, error->message);
}

static void on_start(const Xprof__ProfileRequest *request, void *self)
{
    Gateway *gateway = self;
    g_auto(GStrv) options = profile_options_format(request->opts);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    if (g_strcmp0(gateway->oversized_id, request->session_id) == 0) {
        refuse(gateway, GRPC_RESOURCE_EXHAUSTED, gateway->oversized_text);
        return;
    }
    if (!profile_options_parse(arena, (const char *const *)options, &error)) {
        refuse(gateway, GRPC_INVALID_ARGUMENT, error->message);
        return;
    }
    Podprof__CaptureRequest capture = PODPROF__CAPTURE_REQUEST__INIT;
    capture.duration_ms = request->opts->duration_ms;
    capture.wait_ms = WAIT_MS;
    capture.export_timeout_ms = EXPORT_TIMEOUT_MS;
    capture.options = options;
    capture.n_options = g_strv_length(options);
    capture.raw = true;
    gateway->request = request;
    gateway->deadline =
        clock_now().steady + MAX(CLIENT_DEADLINE, 2 * capture.duration_ms * MILLISECOND);
    ask(gateway, &capture);
}

static void on_monitor(const Xprof__MonitorRequest *request, void *self)
{
    Gateway *gateway = self;
    Podprof__CaptureRequest capture = monitor_request(MIN(request->duration_ms, INT64_MAX));
    gateway->request = NULL;
    ask(gateway, &capture);
}

static void on_stop(void *self)
{
    Gateway *gateway = self;
    if (gateway->call)
        local_call_wish(gateway->call, WISH(END_EARLY));
}

/* A client that runs out of time during the upload must not cost the run that was recorded. */
static void on_abandon(void *self)
{
    Gateway *gateway = self;
    if (gateway->call && !gateway->window_over)
        local_call_wish(gateway->call, WISH(CANCEL));
    g_clear_pointer(&gateway->call, local_call_free);
    g_clear_pointer(&gateway->response, gateway_response_cancel);
}

Gateway *gateway_new(Loop *loop, int listener, CollectorDaemon *daemon, int64_t child_memory_bytes)
{
    static const ProfilerOwner owner = {on_start, on_stop, on_abandon, on_monitor,
                                        .times_window = true};
    Gateway *gateway = g_new(Gateway, 1);
    *gateway = (Gateway){
        .loop = loop,
        .daemon = daemon,
        .child_memory_bytes = child_memory_bytes,
        .server = profiler_server_new(loop, listener, &owner, gateway),
    };
    return gateway;
}

void gateway_free(Gateway *gateway)
{
    if (!gateway)
        return;
    profiler_server_free(gateway->server);
    g_free(gateway->oversized_id);
    g_free(gateway->oversized_text);
    g_free(gateway);
}
