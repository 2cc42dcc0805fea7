#include "net/profiler/server.h"

#include "net/clock.h"
#include "net/loop.h"
#include "net/profiler/options.h"

enum { MAX_REQUEST_SIZE = 1 << 20, MAX_WINDOW_MS = 3600 * 1000 };
enum { TOOL_DATA_DATA = 2 };

typedef enum { FREE, WAITING, RECORDING, ANSWERING } Phase;

struct ProfilerServer {
    ProfilerOwner owner;
    void *context;
    GrpcServer *grpc;
    struct event *timer;
    /* Terminate can overtake its Profile, which travels on another connection. */
    char *terminated_id;

    Phase phase;
    GrpcStream *stream;
    Arena *arena;
    Xprof__ProfileRequest *request;
};

static void end_session(ProfilerServer *server)
{
    evtimer_del(server->timer);
    g_clear_pointer(&server->arena, arena_free);
    server->phase = FREE;
    server->stream = NULL;
    server->request = NULL;
}

void profiler_server_fail(ProfilerServer *server, GrpcStatus status, const char *message)
{
    grpc_stream_finish(server->stream, status, message);
    end_session(server);
}

void profiler_server_answer(ProfilerServer *server, GrpcBody *response)
{
    if (evbuffer_get_length(response) > GRPC_MAX_MESSAGE_SIZE) {
        profiler_server_fail(server, GRPC_RESOURCE_EXHAUSTED,
                             "the trace is over gRPC's limit of 2 GiB; capture a shorter window");
        return;
    }
    grpc_stream_send(server->stream, response);
    grpc_stream_finish(server->stream, GRPC_OK, NULL);
    end_session(server);
}

void profiler_server_answer_empty(ProfilerServer *server)
{
    Xprof__ProfileResponse response = XPROF__PROFILE_RESPONSE__INIT;
    response.empty_trace = true;
    g_autoptr(GrpcBody) body = grpc_body_new(&response);
    profiler_server_answer(server, body);
}

void profiler_response_add_tool(GrpcBody *response, const char *name, GBytes *data)
{
    Xprof__ProfileToolData named = XPROF__PROFILE_TOOL_DATA__INIT;
    named.name = (char *)name;
    g_autoptr(GrpcBody) entry = grpc_body_new(&named);
    grpc_body_add_bytes(entry, TOOL_DATA_DATA, data);
    grpc_body_add_body(response, PROFILE_RESPONSE_TOOL_DATA, entry);
}

static int64_t ns_until_start(const ProfilerServer *server)
{
    int64_t start_ns = MIN(server->request->opts->start_timestamp_ns, INT64_MAX);
    return start_ns - (clock_now().wall + server->owner.clock_offset_ns);
}

static void stop(ProfilerServer *server)
{
    evtimer_del(server->timer);
    server->phase = ANSWERING;
    server->owner.stop(server->context);
}

static void on_timer(EVENT_ARGUMENTS, void *self)
{
    ProfilerServer *server = self;
    if (server->phase == RECORDING) {
        stop(server);
    } else if (ns_until_start(server) > 0) {
        loop_set_timer(server->timer, ns_until_start(server));
    } else {
        server->phase = RECORDING;
        if (!server->owner.times_window)
            loop_set_timer(server->timer, server->request->opts->duration_ms * MILLISECOND);
        server->owner.start(server->request, server->context);
    }
}

/* Opens a session and yields its request, or refuses the stream. */
static void *open_session(ProfilerServer *server, GrpcStream *stream,
                          const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size)
{
    if (server->phase != FREE) {
        grpc_stream_finish(stream, GRPC_INTERNAL, PROFILER_BUSY_TEXT);
        return NULL;
    }
    server->stream = stream;
    server->arena = arena_new();
    void *request = message_unpack(server->arena, type, data, size);
    if (!request)
        profiler_server_fail(server, GRPC_INVALID_ARGUMENT, "the request is malformed");
    return request;
}

static void on_profile(GrpcStream *stream, const uint8_t *data, size_t size, void *self)
{
    ProfilerServer *server = self;
    Xprof__ProfileRequest *request =
        open_session(server, stream, &xprof__profile_request__descriptor, data, size);
    if (!request)
        return;
    server->request = request;
    uint64_t duration_ms = request->opts && request->opts->duration_ms ? request->opts->duration_ms
                                                                       : request->duration_ms;
    if (!request->opts || !request->opts->version)
        request->opts = profile_options_parse(server->arena, NULL, NULL);
    request->opts->duration_ms = duration_ms;

    if (duration_ms > MAX_WINDOW_MS || ns_until_start(server) > MAX_WINDOW_MS * MILLISECOND) {
        profiler_server_fail(server, GRPC_INVALID_ARGUMENT,
                             "the duration and the delay may each be an hour at most");
    } else if (g_strcmp0(server->terminated_id, request->session_id) == 0) {
        g_clear_pointer(&server->terminated_id, g_free);
        profiler_server_answer_empty(server);
    } else {
        server->phase = WAITING;
        loop_set_timer(server->timer, ns_until_start(server));
    }
}

static void on_terminate(GrpcStream *stream, const uint8_t *data, size_t size, void *self)
{
    ProfilerServer *server = self;
    g_autoptr(Arena) arena = arena_new();
    const Xprof__TerminateRequest *request =
        message_unpack(arena, &xprof__terminate_request__descriptor, data, size);
    if (!request) {
        grpc_stream_finish(stream, GRPC_INVALID_ARGUMENT, "the request is malformed");
        return;
    }
    if (!server->request || !g_str_equal(server->request->session_id, request->session_id)) {
        g_free(server->terminated_id);
        server->terminated_id = g_strdup(request->session_id);
    } else if (server->phase == WAITING) {
        profiler_server_answer_empty(server);
    } else if (server->phase == RECORDING) {
        stop(server);
    }
    g_autoptr(GrpcBody) empty = grpc_body_new(NULL);
    grpc_stream_send(stream, empty);
    grpc_stream_finish(stream, GRPC_OK, NULL);
}

static void on_monitor(GrpcStream *stream, const uint8_t *data, size_t size, void *self)
{
    ProfilerServer *server = self;
    if (!server->owner.monitor) {
        grpc_stream_finish(stream, GRPC_UNIMPLEMENTED, PROFILER_NO_MONITOR_TEXT);
        return;
    }
    const Xprof__MonitorRequest *request =
        open_session(server, stream, &xprof__monitor_request__descriptor, data, size);
    if (request) {
        server->phase = ANSWERING;
        server->owner.monitor(request, server->context);
    }
}

static void on_cancelled(G_GNUC_UNUSED GrpcStream *stream, void *self)
{
    ProfilerServer *server = self;
    if (server->phase != WAITING)
        server->owner.abandon(server->context);
    end_session(server);
}

ProfilerServer *profiler_server_new(struct event_base *base, int listener,
                                    const ProfilerOwner *owner, void *context)
{
    static const GrpcMethod methods[] = {
        {PROFILER_SERVICE "Profile", MAX_REQUEST_SIZE, on_profile, .cancelled = on_cancelled},
        {PROFILER_SERVICE "Monitor", MAX_REQUEST_SIZE, on_monitor, .cancelled = on_cancelled},
        {PROFILER_SERVICE "Terminate", MAX_REQUEST_SIZE, on_terminate},
        {NULL},
    };
    ProfilerServer *server = g_new(ProfilerServer, 1);
    *server = (ProfilerServer){
        .owner = *owner,
        .context = context,
        .grpc = grpc_server_new(base, listener, methods, server),
        .timer = evtimer_new(base, on_timer, server),
    };
    return server;
}

void profiler_server_free(ProfilerServer *server)
{
    if (!server)
        return;
    grpc_server_free(server->grpc);
    event_free(server->timer);
    g_free(server->terminated_id);
    g_free(server);
}
