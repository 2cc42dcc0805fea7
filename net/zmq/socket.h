/* A ZeroMQ socket inside the event loop.
 *
 * ZeroMQ's descriptor only says that something changed, and any use of the socket can reset it
 * while input still waits. So every send schedules a check for input. */
#pragma once

#include <stdbool.h>
#include <zmq.h>

#include "net/loop.h"

typedef struct Socket Socket;

/* The frames are valid during the call, which must not free the socket. */
typedef void SocketReader(zmq_msg_t *frames, size_t count, void *context);

/* Messages of more frames than ZAP's are dropped. */
Socket *socket_new(Loop *loop, void *zmq_context, int type, SocketReader *reader, void *context);
void socket_free(Socket *socket);

/* For zmq_bind(), zmq_connect() and options. */
void *socket_handle(Socket *socket);
void socket_set(Socket *socket, int option, int value);
void socket_set_bytes(Socket *socket, int option, const void *value, size_t size);

/* What both ends of a TCP link need: a cap on frames, and an end to dead connections. */
void socket_set_up_tcp(Socket *socket, const char *address, int64_t max_frame_bytes);

typedef struct __attribute__((packed)) {
    uint16_t kind; /* a ZMQ_EVENT_* */
    uint32_t value;
} SocketEvent;

/* A second socket, whose reader gets the first one's `events`. `name` must be new in the context.
 * End the monitor before freeing the socket. */
Socket *socket_monitor(Socket *socket, void *zmq_context, const char *name, int events,
                       SocketReader *reader, void *context);
void socket_end_monitor(Socket *socket, Socket *monitor);
SocketEvent socket_read_event(zmq_msg_t *frames);

/* Queues one frame and never blocks. On failure errno says why. */
bool socket_send(Socket *socket, const void *data, size_t size, bool more);
