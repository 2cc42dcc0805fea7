/* A worker's or an operator's connection to the collector. It reconnects by itself, and may lose
 * messages when it does. */
#pragma once

#include "common/net/keys.h"
#include "common/net/loop.h"

typedef struct Link Link;

/* None of these may close or reset the link. */
typedef struct {
    void (*received)(const void *data, size_t size, void *context);
    void (*connected)(void *context);
    /* The handshake fails. If not `certain`, something else than a key may be the cause. */
    void (*rejected)(const char *why, bool certain, void *context);
} LinkEvents;

/* `endpoint` is as the user wrote it. `keys` may be NULL, and is copied. */
Link *link_open(Loop *loop, const char *endpoint, const Keys *keys, size_t max_message_bytes,
                const LinkEvents *events, void *context, GError **error);

/* Gives what is queued a moment to leave, if there is a connection. */
void link_close(Link *link);

/* Starts afresh: the cure for a dead connection, and for ZeroMQ having given up. */
void link_reset(Link *link);

/* Drops the message if the queue is full. */
void link_send(Link *link, GBytes *message);
