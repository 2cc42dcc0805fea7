#include "net/grpc/server.h"

#include <event2/listener.h>
#include <fcntl.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/grpc/http2.h"
#include "net/loop.h"
#include "net/tcp.h"

enum {
    MAX_CONNECTIONS = 256,
    MAX_PARTIAL_BYTES = 128 << 20, /* of unfinished requests, over all streams */
    MAX_UNREAD_BYTES = 1 << 20,    /* of replies, when a client sends its next message */
    MAX_STATUS_TEXT = 1024,        /* escaped, it must fit in the 8 KiB that clients accept */
    ACCEPT_PAUSE_MS = 100,
};

struct GrpcServer {
    struct evconnlistener *listener;
    struct event *resume_accepting;
    const GrpcMethod *methods;
    void *context;
    GQueue connections;
    size_t partial_bytes;
};

typedef struct {
    GrpcServer *server;
    Http2 *http2;
    GHashTable *streams; /* by id */
} Connection;

struct GrpcStream {
    Connection *connection;
    int32_t id;
    const GrpcMethod *method;
    void *data;
    bool with_handler, responding, finished;

    GrpcDeframer deframer;
    struct evbuffer *input, *output;
    GrpcStatus status;
    char *status_text;
};

void **grpc_stream_data(GrpcStream *stream)
{
    return &stream->data;
}

static void drop_input(GrpcStream *stream)
{
    size_t size = evbuffer_get_length(stream->input);
    stream->connection->server->partial_bytes -= size;
    evbuffer_drain(stream->input, size);
}

static void tell_cancelled(GrpcStream *stream)
{
    if (stream->with_handler && stream->method->cancelled)
        stream->method->cancelled(stream, stream->connection->server->context);
    stream->with_handler = false;
}

static void free_stream(void *self)
{
    GrpcStream *stream = self;
    tell_cancelled(stream);
    drop_input(stream);
    evbuffer_free(stream->input);
    evbuffer_free(stream->output);
    g_free(stream->status_text);
    g_free(stream);
}

static ssize_t read_output(nghttp2_session *session, int32_t id, uint8_t *data, size_t size,
                           uint32_t *flags, nghttp2_data_source *source,
                           G_GNUC_UNUSED void *connection)
{
    GrpcStream *stream = source->ptr;
    int taken = evbuffer_remove(stream->output, data, size);
    if (evbuffer_get_length(stream->output) || !stream->finished)
        return taken ? taken : NGHTTP2_ERR_DEFERRED;

    g_autofree char *status = g_strdup_printf("%d", stream->status);
    const nghttp2_nv trailers[] = {
        http2_header("grpc-status", status),
        http2_header("grpc-message", stream->status_text),
    };
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    nghttp2_submit_trailer(session, id, trailers, *stream->status_text ? 2 : 1);
    return taken;
}

static void respond(GrpcStream *stream)
{
    nghttp2_session *session = http2_submit(stream->connection->http2);
    if (stream->responding) {
        nghttp2_session_resume_data(session, stream->id);
        return;
    }
    const nghttp2_nv headers[] = {
        http2_header(":status", "200"),
        http2_header("content-type", "application/grpc"),
        http2_header("grpc-accept-encoding", "identity"),
    };
    const nghttp2_data_provider body = {.source.ptr = stream, .read_callback = read_output};
    nghttp2_submit_response(session, stream->id, headers, G_N_ELEMENTS(headers), &body);
    stream->responding = true;
}

void grpc_stream_send(GrpcStream *stream, GrpcBody *body)
{
    grpc_frame(stream->output, body);
    respond(stream);
}

void grpc_stream_finish(GrpcStream *stream, GrpcStatus status, const char *message)
{
    g_autofree char *text = g_strstrip(g_strndup(message ? message : "", MAX_STATUS_TEXT));
    stream->with_handler = false;
    stream->finished = true;
    stream->status = status;
    stream->status_text =
        g_uri_escape_string(text, " " G_URI_RESERVED_CHARS_ALLOWED_IN_PATH, false);
    respond(stream);
}

static void refuse(GrpcStream *stream, GrpcStatus status, const char *message)
{
    tell_cancelled(stream);
    drop_input(stream);
    grpc_stream_finish(stream, status, message);
}

static GrpcStream *find_stream(const Connection *connection, int32_t id)
{
    return g_hash_table_lookup(connection->streams, GINT_TO_POINTER(id));
}

static void on_header(void *self, int32_t id, const char *name, const char *value)
{
    Connection *connection = self;
    if (!g_str_equal(name, ":path") || find_stream(connection, id))
        return;
    GrpcStream *stream = g_new(GrpcStream, 1);
    *stream = (GrpcStream){connection, id, .input = evbuffer_new(), .output = evbuffer_new()};
    g_hash_table_insert(connection->streams, GINT_TO_POINTER(id), stream);
    for (const GrpcMethod *method = connection->server->methods; method->path; method++) {
        if (g_str_equal(method->path, value)) {
            stream->method = method;
            stream->deframer.limit = method->max_message_size;
        }
    }
}

static GrpcStatus on_piece(const uint8_t *data, size_t size, bool last, void *self)
{
    GrpcStream *stream = self;
    GrpcServer *server = stream->connection->server;
    if (stream->finished || (stream->with_handler && !stream->method->half_closed))
        return GRPC_INVALID_ARGUMENT;
    if (server->partial_bytes + size > MAX_PARTIAL_BYTES ||
        evbuffer_get_length(stream->output) > MAX_UNREAD_BYTES)
        return GRPC_RESOURCE_EXHAUSTED;
    evbuffer_add(stream->input, data, size);
    server->partial_bytes += size;
    if (last) {
        size_t whole = evbuffer_get_length(stream->input);
        stream->with_handler = true;
        stream->method->message(stream, whole ? evbuffer_pullup(stream->input, -1) : data, whole,
                                server->context);
        drop_input(stream);
    }
    return GRPC_OK;
}

static void on_data(void *connection, int32_t id, const uint8_t *data, size_t size)
{
    GrpcStream *stream = find_stream(connection, id);
    if (!stream || stream->finished)
        return;
    GrpcStatus status = grpc_deframe(&stream->deframer, data, size, on_piece, stream);
    if (status == GRPC_OK || stream->finished)
        return;
    refuse(stream, status,
           status == GRPC_UNIMPLEMENTED        ? "compressed messages are not supported"
           : status == GRPC_RESOURCE_EXHAUSTED ? "a message is too large, or replies are not read"
                                               : "this method takes one message");
}

static void on_progress(void *self, int32_t id, bool peer_finished)
{
    Connection *connection = self;
    GrpcStream *stream = find_stream(connection, id);
    if (!stream || stream->finished)
        return;
    if (!stream->method) {
        refuse(stream, GRPC_UNIMPLEMENTED, NULL);
    } else if (peer_finished && stream->deframer.prefix_size) {
        refuse(stream, GRPC_INTERNAL, "the request was cut short");
    } else if (peer_finished && stream->method->half_closed) {
        stream->with_handler = true;
        stream->method->half_closed(stream, connection->server->context);
    } else if (peer_finished && !stream->with_handler) {
        refuse(stream, GRPC_INTERNAL, "the request has no message");
    }
}

static void on_stream_closed(void *self, int32_t id)
{
    Connection *connection = self;
    g_hash_table_remove(connection->streams, GINT_TO_POINTER(id));
}

static void close_connection(void *self, G_GNUC_UNUSED int system_error)
{
    Connection *connection = self;
    g_queue_remove(&connection->server->connections, connection);
    g_hash_table_destroy(connection->streams);
    http2_free(connection->http2);
    g_free(connection);
}

static gboolean is_being_served(G_GNUC_UNUSED void *id, void *value, G_GNUC_UNUSED void *context)
{
    const GrpcStream *stream = value;
    return stream->with_handler || evbuffer_get_length(stream->output);
}

/* If need be, closes the oldest connection that is idle or has yet to finish its request, so that
 * clients that stay silent or drip bytes cannot lock others out. */
static bool make_room(GrpcServer *server, int new_fd)
{
    if (server->connections.length < MAX_CONNECTIONS && !tcp_takes_reserve(new_fd))
        return true;
    for (GList *link = server->connections.head; link; link = link->next) {
        Connection *connection = link->data;
        if (!g_hash_table_find(connection->streams, is_being_served, NULL)) {
            close_connection(connection, 0);
            return true;
        }
    }
    return false;
}

static void on_accept(struct evconnlistener *listener, int fd, G_GNUC_UNUSED struct sockaddr *peer,
                      G_GNUC_UNUSED int peer_size, void *self)
{
    static const Http2Handlers handlers = {on_header, on_data, on_progress, on_stream_closed,
                                           close_connection};
    GrpcServer *server = self;
    if (!make_room(server, fd)) {
        close(fd);
        return;
    }
    /* It takes the number that was just freed, or the reserve would fill up one by one. */
    if (tcp_takes_reserve(fd)) {
        int lower = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        close(fd);
        if ((fd = lower) < 0)
            return;
    }
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){
        .server = server,
        .http2 = http2_new(evconnlistener_get_base(listener), fd, true, &handlers, connection),
        .streams = g_hash_table_new_full(NULL, NULL, NULL, free_stream),
    };
    g_queue_push_tail(&server->connections, connection);
}

/* Out of descriptors, accept() would fail in a hot loop. */
static void on_accept_failed(struct evconnlistener *listener, void *self)
{
    GrpcServer *server = self;
    evconnlistener_disable(listener);
    loop_set_timer(server->resume_accepting, ACCEPT_PAUSE_MS * MILLISECOND);
}

static void on_resume(EVENT_ARGUMENTS, void *listener)
{
    evconnlistener_enable(listener);
}

GrpcServer *grpc_server_new(struct event_base *base, int listener, const GrpcMethod *methods,
                            void *context)
{
    GrpcServer *server = g_new(GrpcServer, 1);
    *server = (GrpcServer){.methods = methods, .context = context};
    server->listener = evconnlistener_new(
        base, on_accept, server, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, listener);
    server->resume_accepting = evtimer_new(base, on_resume, server->listener);
    evconnlistener_set_error_cb(server->listener, on_accept_failed);
    return server;
}

void grpc_server_free(GrpcServer *server)
{
    if (!server)
        return;
    while (server->connections.head)
        close_connection(server->connections.head->data, 0);
    event_free(server->resume_accepting);
    evconnlistener_free(server->listener);
    g_free(server);
}
