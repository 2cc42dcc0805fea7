#include "net/zmq/link.h"

#include "net/endpoint.h"
#include "net/zmq/socket.h"

enum {
    SEND_QUEUE = 512,
    RECONNECT_MS = 100,
    RECONNECT_MAX_MS = 800,
    CONNECT_TIMEOUT_MS = 3000,
    PARTING_MS = 200,
    /* A collector that cannot decrypt a greeting just hangs up, as one that is killed does. */
    HANG_UPS_TO_BLAME_THE_KEY = 3,
};

struct CollectorLink {
    Loop *loop;
    void *zmq;
    Socket *dealer, *monitor;
    char *endpoint, *address;
    Keys *keys;
    size_t max_message_bytes;
    unsigned resets, hang_ups;
    bool connected;
    LinkEvents events;
    void *context;
};

static void on_message(zmq_msg_t *frames, size_t count, void *context)
{
    CollectorLink *link = context;
    if (count == 1)
        link->events.received(zmq_msg_data(frames), zmq_msg_size(frames), link->context);
}

static void reject(CollectorLink *link, bool certain, const char *why)
{
    g_autofree char *text = g_strdup_printf("the collector at %s %s", link->endpoint, why);
    link->events.rejected(text, certain, link->context);
}

static void on_monitor_event(zmq_msg_t *frames, G_GNUC_UNUSED size_t count, void *context)
{
    CollectorLink *link = context;
    struct __attribute__((packed)) {
        uint16_t kind;
        uint32_t value;
    } event;
    memcpy(&event, zmq_msg_data(frames), sizeof event);
    const char *mismatch = link->keys ? "uses no keys; leave out --key, or give the collector one"
                                      : "needs a key; give --key a file from `podprof keys`";
    link->connected = event.kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    if (link->connected) {
        link->hang_ups = 0;
        link->events.connected(link->context);
    } else if (event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
        reject(link, true, "does not accept this key; use one that was made with the collector's");
    } else if (event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL &&
               event.value == ZMQ_PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH) {
        reject(link, true, mismatch);
    } else if (event.kind != ZMQ_EVENT_DISCONNECTED &&
               ++link->hang_ups == HANG_UPS_TO_BLAME_THE_KEY) {
        reject(link, false,
               link->keys
                   ? "hangs up in the handshake: this key is the wrong one, or it uses no keys; "
                     "use one that was made with the collector's"
                   : "hangs up in the handshake; check the port, and whether it needs a key");
    }
}

static bool dial(CollectorLink *link)
{
    Socket *dealer = link->dealer = socket_new(link->loop, link->zmq, ZMQ_DEALER, on_message, link);
    socket_set_up_tcp(dealer, link->address, link->max_message_bytes);
    socket_set(dealer, ZMQ_SNDHWM, SEND_QUEUE);
    socket_set(dealer, ZMQ_RECONNECT_IVL, RECONNECT_MS);
    socket_set(dealer, ZMQ_RECONNECT_IVL_MAX, RECONNECT_MAX_MS);
    socket_set(dealer, ZMQ_CONNECT_TIMEOUT, CONNECT_TIMEOUT_MS);
    const Keys *keys = link->keys;
    if (keys) {
        socket_set_bytes(dealer, ZMQ_CURVE_SERVERKEY, keys->public[KEY_ROLE_COLLECTOR], KEY_BYTES);
        socket_set_bytes(dealer, ZMQ_CURVE_PUBLICKEY, keys->public[keys->role], KEY_BYTES);
        socket_set_bytes(dealer, ZMQ_CURVE_SECRETKEY, keys->secret, KEY_BYTES);
    }
    /* A closed socket gives up its name only some time later. */
    g_autofree char *events = g_strdup_printf("inproc://events-%u", link->resets++);
    zmq_socket_monitor(socket_handle(dealer), events,
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                           ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                           ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_DISCONNECTED);
    link->monitor = socket_new(link->loop, link->zmq, ZMQ_PAIR, on_monitor_event, link);
    zmq_connect(socket_handle(link->monitor), events);
    return zmq_connect(socket_handle(dealer), link->address) == 0;
}

static void hang_up(CollectorLink *link)
{
    /* With nobody reading them, events would block ZeroMQ's thread. */
    zmq_socket_monitor(socket_handle(link->dealer), NULL, 0);
    socket_free(link->monitor);
    socket_free(link->dealer);
    link->connected = false;
}

CollectorLink *link_open(Loop *loop, const char *endpoint, const Keys *keys,
                         size_t max_message_bytes, const LinkEvents *events, void *context,
                         GError **error)
{
    char *address = endpoint_to_connect(endpoint, error);
    if (!address)
        return NULL;
    CollectorLink *link = g_new(CollectorLink, 1);
    *link = (CollectorLink){
        .loop = loop,
        .zmq = zmq_ctx_new(),
        .endpoint = g_strdup(endpoint),
        .address = address,
        .keys = g_memdup2(keys, sizeof *keys),
        .max_message_bytes = max_message_bytes,
        .events = *events,
        .context = context,
    };
    if (dial(link))
        return link;
    fail_usage(error, "cannot connect to '%s': %s", endpoint, zmq_strerror(errno));
    link_close(link);
    return NULL;
}

void link_close(CollectorLink *link)
{
    if (!link)
        return;
    socket_set(link->dealer, ZMQ_LINGER, link->connected ? PARTING_MS : 0);
    hang_up(link);
    zmq_ctx_term(link->zmq);
    g_free(link->endpoint);
    g_free(link->address);
    g_free(link->keys);
    g_free(link);
}

void link_reset(CollectorLink *link)
{
    hang_up(link);
    dial(link);
}

void link_send(CollectorLink *link, GBytes *message)
{
    socket_send(link->dealer, g_bytes_get_data(message, NULL), g_bytes_get_size(message), false);
}
