#include "worker/targets/grpc/call.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/grpc/client.h"
#include "net/loop.h"
#include "net/profiler/options.h"
#include "net/profiler/server.h"
#include "worker/targets/grpc/profile_response.h"
#include "worker/targets/handover_dir.h"

enum {
    SEND_LEAD_MS = 500, /* time for the request to reach a busy target before the start */
    DEFAULT_EXPORT_TIMEOUT_MS = 120000,
    /* A target that is exporting still answers probes; a frozen one does not. */
    WATCH_INTERVAL_MS = 1000,
    WATCH_TIMEOUT_MS = 10000,
};

typedef struct {
    TargetCall base;
    Loop *loop;
    Resolver *server;
    TargetDone *done;
    void *context;
    GrpcCall *rpc;

    /* The rest is for profiles. */
    GrpcCall *terminating, *watching;
    LoopEvent *timer; /* sends the request, then watches over the wait for the answer */
    Arena *arena;
    Xprof__ProfileOptions *options;
    char *path;
    HandoverDir handover;
    char *inline_path;
    ProfileResponseReader response;
    int write_error;
    bool terminated;
    int64_t origin_ns, export_timeout_ms;
    int64_t window_end_us;  /* monotonic */
    int64_t quiet_since_us; /* monotonic: the end of the window, or the last data */
} ProfilerCall;

void profiler_call_cancel(TargetCall *self)
{
    ProfilerCall *call = (ProfilerCall *)self;
    grpc_call_cancel(call->rpc);
    grpc_call_cancel(call->terminating);
    grpc_call_cancel(call->watching);
    g_clear_pointer(&call->timer, event_free);
    g_clear_pointer(&call->response.trace, fclose);
    handover_dir_clear(&call->handover);
    arena_free(call->arena);
    g_free(call);
}

/* The message is "target HOST:PORT " followed by `format`. */
G_GNUC_PRINTF(3, 4)
static void finish(ProfilerCall *call, TargetOutcome outcome, const char *format, ...)
{
    g_autoptr(GString) message = g_string_new("");
    if (outcome != TARGET_OK) {
        va_list arguments;
        va_start(arguments, format);
        g_string_printf(message, "target %s ", resolver_address(call->server));
        g_string_append_vprintf(message, format, arguments);
        va_end(arguments);
    }
    g_autofree char *valid = g_utf8_make_valid(message->str, -1);
    const TargetResult result = {outcome, valid, call->origin_ns};
    TargetDone *done = call->done;
    void *context = call->context;
    profiler_call_cancel(&call->base);
    done(&result, context);
}

static void finish_hung(ProfilerCall *call)
{
    finish(call, TARGET_HUNG,
           "is hung: it accepts connections and does not answer; see whether the process is "
           "stopped, swapping, or in a native call that holds Python's lock");
}

static void finish_unwritten(ProfilerCall *call, const char *cause)
{
    finish(call, TARGET_CANNOT_WRITE,
           "has nowhere to put its trace (%s); give the worker a --spool with free space that "
           "both can write, at the same path",
           cause);
}

/* For the failures that both probes and profiles can meet. */
static void finish_failed(ProfilerCall *call, const GrpcResult *result)
{
    if (result->end == GRPC_CALL_UNREACHABLE)
        finish(call, TARGET_DOWN,
               "is down (%s); check that the job runs and calls start_server with this port",
               result->message);
    else if (result->end == GRPC_CALL_TIMED_OUT)
        finish_hung(call);
    else if (result->end == GRPC_CALL_BROKEN && call->origin_ns)
        finish(call, TARGET_DIED, "died during the capture (%s); see the job's log",
               result->message);
    else if (result->end != GRPC_CALL_ANSWERED || result->status == GRPC_UNIMPLEMENTED)
        finish(call, TARGET_FAILED,
               "does not answer as a profiler (%s); use the port that the job gives start_server",
               *result->message ? result->message : "no such service");
    else
        finish(call, TARGET_FAILED, "failed with gRPC status %d (%s); see the job's log",
               result->status, result->message);
}

static ProfilerCall *new_call(Loop *loop, Resolver *server, TargetDone *done, void *context)
{
    ProfilerCall *call = g_new(ProfilerCall, 1);
    static const TargetCallKind kind = {profiler_call_stop, profiler_call_cancel};
    *call = (ProfilerCall){
        {&kind}, .loop = loop, .done = done, .context = context, .arena = arena_new()};
    call->server = server;
    return call;
}

/* Monitor is the one method that the frameworks answer without their profiler's lock. */
static GrpcCall *send_probe(ProfilerCall *call, int64_t timeout_ms,
                            void (*done)(const GrpcResult *, void *))
{
    const GrpcCallSpec spec = {call->server,
                               PROFILER_SERVICE "Monitor",
                               .timeout_ms = timeout_ms,
                               .refresh_name = !call->options,
                               .done = done,
                               .context = call};
    return grpc_call_start(call->loop, &spec);
}

static void on_probed(const GrpcResult *result, void *self)
{
    ProfilerCall *call = self;
    call->rpc = NULL;
    /* Another gRPC service says "unimplemented" too, but with no text or with its own. */
    bool no_monitor = result->status == GRPC_UNIMPLEMENTED &&
                      g_str_equal(result->message, PROFILER_NO_MONITOR_TEXT);
    if (result->end == GRPC_CALL_ANSWERED && (result->status != GRPC_UNIMPLEMENTED || no_monitor))
        finish(call, TARGET_OK, "answers");
    else
        finish_failed(call, result);
}

TargetCall *profiler_call_probe(Loop *loop, Resolver *server, int64_t timeout_ms, TargetDone *done,
                                void *context)
{
    ProfilerCall *call = new_call(loop, server, done, context);
    call->rpc = send_probe(call, timeout_ms, on_probed);
    return &call->base;
}

static GrpcStatus on_response(const uint8_t *data, size_t size, bool last, void *self)
{
    ProfilerCall *call = self;
    call->quiet_since_us = g_get_monotonic_time();
    bool valid = profile_response_read(&call->response, data, size, last);
    if (ferror(call->response.trace) || (last && fflush(call->response.trace) != 0))
        call->write_error = errno;
    return valid && !call->write_error ? GRPC_OK : GRPC_CANCELLED;
}

static void keep_trace(ProfilerCall *call)
{
    const char *source = call->response.trace_size ? call->inline_path : call->handover.trace;
    struct stat status;
    if (lstat(source, &status) != 0 || !S_ISREG(status.st_mode))
        finish_unwritten(call, arena_printf(call->arena, "what it wrote did not appear in %s",
                                            call->handover.root));
    else if (access(source, R_OK) != 0)
        finish_unwritten(call, "the job's umask hides what it writes from the worker");
    else if (rename(source, call->path) != 0)
        finish_unwritten(call, g_strerror(errno));
    else
        finish(call, TARGET_OK, "was captured");
}

static void on_profiled(const GrpcResult *result, void *self)
{
    ProfilerCall *call = self;
    call->rpc = NULL;
    bool answered = result->end == GRPC_CALL_ANSWERED;
    if (call->write_error)
        finish_unwritten(call, g_strerror(call->write_error));
    /* The frameworks give these two no status of their own, so only their text tells. */
    else if (answered && strstr(result->message, PROFILER_BUSY_TEXT))
        finish(call, TARGET_BUSY,
               "is busy: another capture, or the job's own profiler, is running; try again when "
               "it has ended");
    else if (answered && strstr(result->message, call->handover.root))
        finish_unwritten(call, result->message);
    else if (answered && result->status != GRPC_OK && result->status != GRPC_UNIMPLEMENTED &&
             call->options->raise_error_on_start_failure)
        finish(call, TARGET_FAILED,
               "failed with gRPC status %d (%s); check that its tracers know each --option, and "
               "see the job's log",
               result->status, result->message);
    else if (result->end == GRPC_CALL_ABORTED)
        finish(call, TARGET_FAILED, "sent a malformed answer; see the job's log");
    else if (!answered || result->status != GRPC_OK)
        finish_failed(call, result);
    else if (call->response.empty_trace && !call->options->host_tracer_level)
        finish(call, TARGET_FAILED,
               "recorded nothing: host_tracer_level=0 turns the host's tracer off, and %s; "
               "leave that option out",
               call->options->device_tracer_level ? "no device gave events"
                                                  : "device_tracer_level=0 the devices'");
    else if (call->response.empty_trace)
        finish(call, TARGET_IDLE,
               "is idle: nothing began and ended within the window; the job may be waiting or "
               "stuck, or need a longer --duration");
    else
        keep_trace(call);
}

static void on_watched(const GrpcResult *result, void *self)
{
    ProfilerCall *call = self;
    call->watching = NULL;
    int64_t quiet_ms = (g_get_monotonic_time() - call->quiet_since_us) / G_TIME_SPAN_MILLISECOND;
    if (result->end == GRPC_CALL_TIMED_OUT && quiet_ms >= WATCH_TIMEOUT_MS)
        finish_hung(call);
}

static void finish_overdue(ProfilerCall *call, int64_t quiet_ms)
{
    if (call->response.trace_size && quiet_ms < WATCH_TIMEOUT_MS)
        finish(call, TARGET_HUNG,
               "is too slow: it had sent %" PRIu64 " bytes of its trace when the time was up; see "
               "whether its host is swapping, or raise --export-timeout",
               call->response.trace_size);
    else
        finish_hung(call);
}

static void watch(ProfilerCall *call)
{
    int64_t quiet_ms = (g_get_monotonic_time() - call->quiet_since_us) / G_TIME_SPAN_MILLISECOND;
    int64_t left_ms = call->export_timeout_ms -
                      (g_get_monotonic_time() - call->window_end_us) / G_TIME_SPAN_MILLISECOND;
    if (left_ms <= 0) {
        finish_overdue(call, quiet_ms);
        return;
    }
    if (quiet_ms > 0 && !call->watching)
        call->watching = send_probe(call, WATCH_TIMEOUT_MS, on_watched);
    loop_set_timer(call->timer, MIN(WATCH_INTERVAL_MS, left_ms) * MILLISECOND);
}

static bool open_files(ProfilerCall *call, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(call->path);
    if (!handover_dir_open(&call->handover, directory, error))
        return false;
    call->inline_path = arena_printf(call->arena, "%s/inline", call->handover.root);
    call->response.trace = fopen(call->inline_path, "wxe");
    return call->response.trace || fail_errno(error, "cannot write %s", call->inline_path);
}

static void send_profile(ProfilerCall *call)
{
    g_autoptr(GError) error = NULL;
    if (!open_files(call, &error)) {
        finish_unwritten(call, error->message);
        return;
    }
    Xprof__ProfileRequest request = XPROF__PROFILE_REQUEST__INIT;
    request.opts = call->options;
    request.duration_ms = call->options->duration_ms;
    request.emit_xspace = true;
    request.repository_root = call->handover.root;
    request.session_id = call->handover.session;
    request.host_name = HANDOVER_HOST_NAME;
    const GrpcCallSpec spec = {call->server,
                               PROFILER_SERVICE "Profile",
                               &request,
                               .response = on_response,
                               .done = on_profiled,
                               .context = call};
    call->rpc = grpc_call_start(call->loop, &spec);

    int64_t now_ns = clock_now().wall;
    call->origin_ns = MAX(now_ns, (int64_t)call->options->start_timestamp_ns);
    int64_t until_end_ns = call->origin_ns - now_ns + request.duration_ms * MILLISECOND;
    call->window_end_us = g_get_monotonic_time() + until_end_ns / MICROSECOND;
    call->quiet_since_us = call->window_end_us;
    watch(call);
}

static void on_timer(EVENT_ARGUMENTS, void *self)
{
    ProfilerCall *call = self;
    if (call->rpc)
        watch(call);
    else if (!call->options)
        finish(call, TARGET_FAILED, "was not asked: an option is invalid; see capture --help");
    else if (call->terminated)
        finish(call, TARGET_IDLE, "recorded nothing: the capture was ended before its start");
    else
        send_profile(call);
}

TargetCall *profiler_call_start(Loop *loop, Resolver *server, const TargetRequest *request,
                                TargetDone *done, void *context)
{
    ProfilerCall *call = new_call(loop, server, done, context);
    call->path = arena_strdup(call->arena, request->path);
    call->export_timeout_ms =
        request->export_timeout_ms ? request->export_timeout_ms : DEFAULT_EXPORT_TIMEOUT_MS;
    call->options = profile_options_parse(call->arena, request->options, NULL);
    if (call->options) {
        call->options->start_timestamp_ns = request->start_ns;
        call->options->duration_ms = request->duration_ms;
    }
    call->timer = evtimer_new(loop, on_timer, call);
    loop_set_timer(call->timer, request->start_ns - clock_now().wall - SEND_LEAD_MS * MILLISECOND);
    return &call->base;
}

static void on_terminated(G_GNUC_UNUSED const GrpcResult *result, void *self)
{
    ProfilerCall *call = self;
    call->terminating = NULL;
}

void profiler_call_stop(TargetCall *self)
{
    ProfilerCall *call = (ProfilerCall *)self;
    if (call->terminated || !call->timer)
        return;
    call->terminated = true;
    if (!call->rpc) {
        loop_set_timer(call->timer, 0);
        return;
    }
    Xprof__TerminateRequest request = XPROF__TERMINATE_REQUEST__INIT;
    request.session_id = call->handover.session;
    const GrpcCallSpec spec = {call->server, PROFILER_SERVICE "Terminate", &request,
                               .done = on_terminated, .context = call};
    call->terminating = grpc_call_start(call->loop, &spec);
    call->window_end_us = MIN(call->window_end_us, g_get_monotonic_time());
    call->quiet_since_us = MIN(call->quiet_since_us, g_get_monotonic_time());
}
