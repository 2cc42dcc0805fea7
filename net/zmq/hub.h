/* The collector's end of every link: one ROUTER port, with CURVE and ZAP if there are keys. */
#pragma once

#include "net/loop.h"
#include "net/zmq/keys.h"

typedef struct Hub Hub;

/* One connection, never 0. A peer that reconnects gets a new one. */
typedef uint64_t PeerId;

typedef struct {
    PeerId id;
    bool may_work, may_operate; /* both, where there are no keys */
} Peer;

typedef void HubReader(Peer from, const void *data, size_t size, void *context);

/* `address` comes from endpoint_to_bind(). `keys` may be NULL, and is copied. */
Hub *hub_open(Loop *loop, const char *address, const Keys *keys, size_t max_message_bytes,
              HubReader *reader, void *context, GError **error);
void hub_close(Hub *hub);

/* What it is bound to, with the port that it got. */
const char *hub_address(const Hub *hub);

/* False if the connection is known to be gone. True does not mean delivered. */
bool hub_send(Hub *hub, PeerId to, GBytes *message);
