/* A worker's or an operator's connection to the collector. It reconnects by itself, and may lose
 * messages when it does. */
#pragma once

#include "net/loop.h"
#include "net/zmq/keys.h"

typedef struct CollectorLink CollectorLink;

/* None of these may close or reset the link. */
typedef struct {
    void (*received)(const void *data, size_t size, void *context);
    void (*connected)(void *context);
    /* The handshake fails. If not `certain`, something else than a key may be the cause. */
    void (*rejected)(const char *why, bool certain, void *context);
} LinkEvents;

/* `endpoint` is as the user wrote it. `keys` may be NULL, and is copied. */
CollectorLink *link_open(Loop *loop, const char *endpoint, const Keys *keys,
                         size_t max_message_bytes, const LinkEvents *events, void *context,
                         GError **error);

/* Gives what is queued a moment to leave, if there is a connection. */
void link_close(CollectorLink *link);

/* Drops the connection and makes a new one. ZeroMQ does not notice a silent peer, and stops
 * reconnecting after a protocol error. */
void link_reset(CollectorLink *link);

/* Drops the message if the queue is full. */
void link_send(CollectorLink *link, GBytes *message);
