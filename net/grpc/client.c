#include "net/grpc/client.h"

#include <unistd.h>

#include "net/clock.h"
#include "net/grpc/http2.h"
#include "net/loop.h"
#include "net/tcp.h"

struct GrpcCall {
    struct event_base *base;
    GrpcCallSpec spec;
    char *path;
    struct evbuffer *request;
    struct event *timer; /* the deadline; made active to deliver an earlier end */

    Lookup *lookup;
    char **numbers, **next_number;
    struct event *connecting; /* owns its socket */
    Http2 *connection;

    GrpcDeframer deframer;
    bool has_status, ended;
    GrpcResult result;
    char *server_message, *end_message;
};

static void stop_connecting(GrpcCall *call)
{
    if (!call->connecting)
        return;
    int fd = event_get_fd(call->connecting);
    g_clear_pointer(&call->connecting, event_free);
    close(fd);
}

void grpc_call_cancel(GrpcCall *call)
{
    if (!call)
        return;
    stop_connecting(call);
    http2_free(call->connection);
    event_free(call->timer);
    evbuffer_free(call->request);
    lookup_cancel(call->lookup);
    g_strfreev(call->numbers);
    g_free(call->path);
    g_free(call->server_message);
    g_free(call->end_message);
    g_free(call);
}

/* Keeps the first result only. The callback is left to the loop, because nghttp2 may be on the
 * stack here and the connection cannot be freed under it. */
static void end_call(GrpcCall *call, GrpcCallEnd end, const char *message)
{
    if (call->ended)
        return;
    call->ended = true;
    call->result.end = end;
    call->end_message = g_strdup(message ? message : "");
    event_active(call->timer, EV_TIMEOUT, 0);
}

static void on_timer(EVENT_ARGUMENTS, void *self)
{
    GrpcCall *call = self;
    end_call(call, call->connection ? GRPC_CALL_TIMED_OUT : GRPC_CALL_UNREACHABLE,
             call->lookup ? "the name server has not answered" : g_strerror(ETIMEDOUT));
    GrpcCallSpec spec = call->spec;
    GrpcResult result = call->result;
    g_autofree char *message = g_steal_pointer(&call->end_message);
    result.message = message;
    grpc_call_cancel(call);
    spec.done(&result, spec.context);
}

static void on_header(void *self, G_GNUC_UNUSED int32_t stream, const char *name, const char *value)
{
    GrpcCall *call = self;
    guint64 status;
    if (g_str_equal(name, "grpc-status")) {
        call->has_status = g_ascii_string_to_unsigned(value, 10, 0, INT_MAX, &status, NULL);
        call->result.status = call->has_status ? status : GRPC_UNKNOWN;
    } else if (g_str_equal(name, "grpc-message")) {
        char *decoded = g_uri_unescape_string(value, NULL);
        g_free(call->server_message);
        call->server_message = decoded ? decoded : g_strdup(value);
    } else if (g_str_equal(name, ":status") && !g_str_equal(value, "200")) {
        g_autofree char *message = g_strdup_printf("HTTP status %s", value);
        end_call(call, GRPC_CALL_NOT_GRPC, message);
    }
}

static GrpcStatus on_piece(const uint8_t *data, size_t size, bool last, void *self)
{
    GrpcCall *call = self;
    if (call->spec.response && call->spec.response(data, size, last, call->spec.context) != GRPC_OK)
        end_call(call, GRPC_CALL_ABORTED, NULL);
    return call->ended ? GRPC_CANCELLED : GRPC_OK;
}

static void on_data(void *self, G_GNUC_UNUSED int32_t stream, const uint8_t *data, size_t size)
{
    GrpcCall *call = self;
    if (!call->ended && grpc_deframe(&call->deframer, data, size, on_piece, call) != GRPC_OK)
        end_call(call, GRPC_CALL_NOT_GRPC, "an unreadable message");
}

static void on_progress(void *self, G_GNUC_UNUSED int32_t stream, bool peer_finished)
{
    GrpcCall *call = self;
    if (!peer_finished)
        return;
    if (!call->has_status)
        end_call(call, GRPC_CALL_NOT_GRPC, "an answer without a status");
    else if (call->result.status == GRPC_OK && call->deframer.prefix_size)
        end_call(call, GRPC_CALL_NOT_GRPC, "a message cut short");
    else
        end_call(call, GRPC_CALL_ANSWERED, call->server_message);
}

static void on_stream_closed(void *call, G_GNUC_UNUSED int32_t stream)
{
    end_call(call, GRPC_CALL_BROKEN, "the stream was reset");
}

static void on_closed(void *self, int system_error)
{
    GrpcCall *call = self;
    g_clear_pointer(&call->connection, http2_free);
    if (system_error == EPROTO)
        end_call(call, GRPC_CALL_NOT_GRPC, "not HTTP/2");
    else
        end_call(call, GRPC_CALL_BROKEN,
                 system_error ? g_strerror(system_error) : "the connection was closed");
}

static ssize_t read_request(G_GNUC_UNUSED nghttp2_session *session, G_GNUC_UNUSED int32_t stream,
                            uint8_t *data, size_t size, uint32_t *flags,
                            nghttp2_data_source *source, G_GNUC_UNUSED void *connection)
{
    int taken = evbuffer_remove(source->ptr, data, size);
    if (!evbuffer_get_length(source->ptr))
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return taken;
}

static void send_request(GrpcCall *call, int fd)
{
    static const Http2Handlers handlers = {on_header, on_data, on_progress, on_stream_closed,
                                           on_closed};
    const nghttp2_nv headers[] = {
        http2_header(":method", "POST"),
        http2_header(":scheme", "http"),
        http2_header(":path", call->path),
        http2_header(":authority", resolver_address(call->spec.server)),
        http2_header("content-type", "application/grpc"),
        http2_header("te", "trailers"),
        http2_header("user-agent", "podprof/" PODPROF_VERSION),
    };
    const nghttp2_data_provider body = {.source.ptr = call->request, .read_callback = read_request};
    call->connection = http2_new(call->base, fd, false, &handlers, call);
    nghttp2_submit_request(http2_submit(call->connection), NULL, headers, G_N_ELEMENTS(headers),
                           &body, NULL);
}

static void connect_next(GrpcCall *call, int last_error);

static void on_connected(int fd, G_GNUC_UNUSED short what, void *self)
{
    GrpcCall *call = self;
    int problem = 0;
    socklen_t size = sizeof problem;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &size);
    if (problem) {
        stop_connecting(call);
        connect_next(call, problem);
    } else {
        g_clear_pointer(&call->connecting, event_free);
        send_request(call, fd);
    }
}

/* "localhost" has two addresses, and a server may listen on either. */
static void connect_next(GrpcCall *call, int last_error)
{
    while (*call->next_number) {
        g_autoptr(TcpAddresses) address = tcp_resolve(*call->next_number++, NULL);
        if (!address)
            continue;
        int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd >= 0 &&
            (connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)) {
            call->connecting = event_new(call->base, fd, EV_WRITE, on_connected, call);
            event_add(call->connecting, NULL);
            return;
        }
        /* Report an earlier "connection refused" rather than, say, that this host has no IPv6. */
        last_error = last_error == ECONNREFUSED ? last_error : errno;
        if (fd >= 0)
            close(fd);
    }
    end_call(call, GRPC_CALL_UNREACHABLE, g_strerror(last_error));
}

static void on_looked_up(char **numbers, const GError *error, void *self)
{
    GrpcCall *call = self;
    call->lookup = NULL;
    call->next_number = call->numbers = g_strdupv(numbers);
    if (error)
        end_call(call, GRPC_CALL_UNREACHABLE, error->message);
    else
        connect_next(call, EADDRNOTAVAIL);
}

GrpcCall *grpc_call_start(struct event_base *base, const GrpcCallSpec *spec)
{
    GrpcCall *call = g_new(GrpcCall, 1);
    *call = (GrpcCall){
        .base = base,
        .spec = *spec,
        .path = g_strdup(spec->path),
        .request = evbuffer_new(),
        .timer = evtimer_new(base, on_timer, call),
        .deframer.limit = UINT32_MAX,
    };
    g_autoptr(GrpcBody) body = grpc_body_new(spec->request);
    grpc_frame(call->request, body);
    if (spec->timeout_ms)
        loop_set_timer(call->timer, spec->timeout_ms * MILLISECOND);
    call->lookup = resolver_look_up(spec->server, spec->refresh_name, on_looked_up, call);
    return call;
}
