#include "net/zmq/socket.h"

#include "net/endpoint.h"

enum {
    MAX_FRAMES = 8,
    BATCH = 32, /* messages read before timers get their turn */
    HANDSHAKE_MS = 20000,
    UNACKNOWLEDGED_MS = 30000,
    KEEPALIVE_IDLE_S = 60,
    KEEPALIVE_INTERVAL_S = 10,
};

struct Socket {
    void *handle;
    LoopEvent *changed, *recheck;
    SocketReader *reader;
    void *context;
};

static bool read_message(Socket *socket)
{
    zmq_msg_t frames[MAX_FRAMES + 1];
    size_t count = 0;
    bool got, more;
    do {
        if (count == G_N_ELEMENTS(frames))
            zmq_msg_close(&frames[--count]);
        zmq_msg_t *frame = &frames[count++];
        zmq_msg_init(frame);
        got = zmq_msg_recv(frame, socket->handle, ZMQ_DONTWAIT) >= 0;
        more = got && zmq_msg_more(frame);
    } while (more);
    if (got && count <= MAX_FRAMES)
        socket->reader(frames, count, socket->context);
    while (count)
        zmq_msg_close(&frames[--count]);
    return got;
}

static bool has_input(Socket *socket)
{
    int events = 0;
    size_t size = sizeof events;
    return zmq_getsockopt(socket->handle, ZMQ_EVENTS, &events, &size) != 0 ? errno == EINTR
                                                                           : events & ZMQ_POLLIN;
}

static void recheck_soon(Socket *socket)
{
    if (!evtimer_pending(socket->recheck, NULL))
        evtimer_add(socket->recheck, &(struct timeval){0});
}

static void drain(EVENT_ARGUMENTS, void *context)
{
    Socket *socket = context;
    for (int i = 0; i < BATCH; i++) {
        if (!has_input(socket)) {
            evtimer_del(socket->recheck);
            return;
        }
        read_message(socket);
    }
    recheck_soon(socket);
}

Socket *socket_new(Loop *loop, void *zmq_context, int type, SocketReader *reader, void *context)
{
    Socket *socket = g_new(Socket, 1);
    *socket = (Socket){zmq_socket(zmq_context, type), .reader = reader, .context = context};
    if (!socket->handle)
        g_error("cannot make a ZeroMQ socket: %s", zmq_strerror(errno));
    socket_set(socket, ZMQ_LINGER, 0);
    int fd = -1;
    size_t size = sizeof fd;
    zmq_getsockopt(socket->handle, ZMQ_FD, &fd, &size);
    socket->changed = event_new(loop, fd, EV_READ | EV_PERSIST, drain, socket);
    socket->recheck = evtimer_new(loop, drain, socket);
    event_add(socket->changed, NULL);
    recheck_soon(socket);
    return socket;
}

void socket_free(Socket *socket)
{
    if (!socket)
        return;
    event_free(socket->changed);
    event_free(socket->recheck);
    zmq_close(socket->handle);
    g_free(socket);
}

void *socket_handle(Socket *socket)
{
    return socket->handle;
}

void socket_set_bytes(Socket *socket, int option, const void *value, size_t size)
{
    /* Going on without an option could mean going on without encryption. */
    if (zmq_setsockopt(socket->handle, option, value, size) != 0)
        g_error("libzmq refuses option %d: %s", option, zmq_strerror(errno));
}

void socket_set(Socket *socket, int option, int value)
{
    socket_set_bytes(socket, option, &value, sizeof value);
}

void socket_set_up_tcp(Socket *socket, const char *address, int64_t max_frame_bytes)
{
    socket_set_bytes(socket, ZMQ_MAXMSGSIZE, &max_frame_bytes, sizeof max_frame_bytes);
    socket_set(socket, ZMQ_IPV6, endpoint_is_ipv6(address) || endpoint_is_wildcard(address));
    socket_set(socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_MS);
    socket_set(socket, ZMQ_TCP_MAXRT, UNACKNOWLEDGED_MS);
    socket_set(socket, ZMQ_TCP_KEEPALIVE, 1);
    socket_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE_S);
    socket_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_INTERVAL_S);
}

Socket *socket_monitor(Socket *socket, void *zmq_context, const char *name, int events,
                       SocketReader *reader, void *context)
{
    g_autofree char *address = g_strconcat("inproc://", name, NULL);
    zmq_socket_monitor(socket->handle, address, events);
    Socket *monitor =
        socket_new(event_get_base(socket->changed), zmq_context, ZMQ_PAIR, reader, context);
    /* A full queue of events would block ZeroMQ's thread. */
    socket_set(monitor, ZMQ_RCVHWM, 0);
    zmq_connect(monitor->handle, address);
    return monitor;
}

void socket_end_monitor(Socket *socket, Socket *monitor)
{
    zmq_socket_monitor(socket->handle, NULL, 0);
    socket_free(monitor);
}

SocketEvent socket_read_event(zmq_msg_t *frames)
{
    SocketEvent event;
    memcpy(&event, zmq_msg_data(frames), sizeof event);
    return event;
}

bool socket_send(Socket *socket, const void *data, size_t size, bool more)
{
    recheck_soon(socket);
    int sent;
    do
        sent = zmq_send(socket->handle, data, size, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0));
    while (sent < 0 && errno == EINTR);
    return sent >= 0;
}
