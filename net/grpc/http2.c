#include "net/grpc/http2.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    MAX_STREAMS = 64,
    READ_SIZE = 64 << 10,
    /* Data is consumed as it arrives, so a wide window costs no memory. */
    WINDOW_SIZE = 16 << 20,
    /* A fast reader of a large message must not keep the loop from its other work. */
    WRITE_SIZE_PER_TURN = 1 << 20,
};

struct Http2 {
    int fd;
    nghttp2_session *session;
    struct event *readable, *writable;
    size_t written_this_turn;
    int write_error;
    bool heard_frame;
    const Http2Handlers *handlers;
    void *context;
};

static ssize_t on_send(G_GNUC_UNUSED nghttp2_session *session, const uint8_t *data, size_t size,
                       G_GNUC_UNUSED int flags, void *self)
{
    Http2 *connection = self;
    if (connection->written_this_turn >= WRITE_SIZE_PER_TURN)
        return NGHTTP2_ERR_WOULDBLOCK;
    ssize_t sent = send(connection->fd, data, size, MSG_NOSIGNAL);
    if (sent >= 0) {
        connection->written_this_turn += sent;
        return sent;
    }
    if (errno == EAGAIN || errno == EINTR)
        return NGHTTP2_ERR_WOULDBLOCK;
    connection->write_error = errno;
    return NGHTTP2_ERR_CALLBACK_FAILURE;
}

static int on_header(G_GNUC_UNUSED nghttp2_session *session, const nghttp2_frame *frame,
                     const uint8_t *name, G_GNUC_UNUSED size_t name_size, const uint8_t *value,
                     G_GNUC_UNUSED size_t value_size, G_GNUC_UNUSED uint8_t flags, void *self)
{
    Http2 *connection = self;
    connection->handlers->header(connection->context, frame->hd.stream_id, (const char *)name,
                                 (const char *)value);
    return 0;
}

static int on_data(G_GNUC_UNUSED nghttp2_session *session, G_GNUC_UNUSED uint8_t flags,
                   int32_t stream, const uint8_t *data, size_t size, void *self)
{
    Http2 *connection = self;
    connection->handlers->data(connection->context, stream, data, size);
    return 0;
}

static int on_frame(G_GNUC_UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *self)
{
    Http2 *connection = self;
    connection->heard_frame = true;
    bool finished = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS || (frame->hd.type == NGHTTP2_DATA && finished))
        connection->handlers->progress(connection->context, frame->hd.stream_id, finished);
    return 0;
}

static int on_stream_closed(G_GNUC_UNUSED nghttp2_session *session, int32_t stream,
                            G_GNUC_UNUSED uint32_t code, void *self)
{
    Http2 *connection = self;
    connection->handlers->stream_closed(connection->context, stream);
    return 0;
}

static void on_writable(G_GNUC_UNUSED int fd, G_GNUC_UNUSED short what, void *self)
{
    Http2 *connection = self;
    connection->written_this_turn = 0;
    if (nghttp2_session_send(connection->session) != 0)
        connection->handlers->closed(connection->context,
                                     connection->write_error ? connection->write_error : EPROTO);
    else if (connection->written_this_turn >= WRITE_SIZE_PER_TURN ||
             nghttp2_session_want_write(connection->session))
        event_add(connection->writable, NULL);
    else if (!nghttp2_session_want_read(connection->session))
        connection->handlers->closed(connection->context, connection->heard_frame ? 0 : EPROTO);
}

static void on_readable(int fd, G_GNUC_UNUSED short what, void *self)
{
    Http2 *connection = self;
    uint8_t data[READ_SIZE];
    ssize_t size = recv(fd, data, sizeof data, 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0)
        connection->handlers->closed(connection->context, size ? errno : 0);
    else if (nghttp2_session_mem_recv(connection->session, data, size) < 0 ||
             (!connection->heard_frame && !nghttp2_session_want_read(connection->session)))
        connection->handlers->closed(connection->context, EPROTO);
    else
        event_add(connection->writable, NULL);
}

static nghttp2_session *new_session(Http2 *connection, bool server)
{
    nghttp2_session_callbacks *callbacks;
    nghttp2_session *session;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        g_error("out of memory");
    nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    if ((server ? nghttp2_session_server_new : nghttp2_session_client_new)(&session, callbacks,
                                                                           connection) != 0)
        g_error("out of memory");
    nghttp2_session_callbacks_del(callbacks);

    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_SIZE},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, G_N_ELEMENTS(settings));
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, WINDOW_SIZE);
    return session;
}

Http2 *http2_new(struct event_base *base, int fd, bool server, const Http2Handlers *handlers,
                 void *context)
{
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    Http2 *connection = g_new(Http2, 1);
    *connection = (Http2){
        .fd = fd,
        .session = new_session(connection, server),
        .readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, connection),
        .writable = event_new(base, fd, EV_WRITE, on_writable, connection),
        .handlers = handlers,
        .context = context,
    };
    event_add(connection->readable, NULL);
    event_add(connection->writable, NULL);
    return connection;
}

void http2_free(Http2 *connection)
{
    if (!connection)
        return;
    event_free(connection->readable);
    event_free(connection->writable);
    nghttp2_session_del(connection->session);
    close(connection->fd);
    g_free(connection);
}

nghttp2_session *http2_submit(Http2 *connection)
{
    event_add(connection->writable, NULL);
    return connection->session;
}
