#include "net/zmq/link.h"

#include "common/log.h"
#include "net/clock.h"
#include "net/endpoint.h"
#include "net/resolver.h"
#include "net/zmq/socket.h"

enum {
    SEND_QUEUE = 512,
    RECONNECT_MS = 100,
    RECONNECT_MAX_MS = 800,
    CONNECT_TIMEOUT_MS = 3000,
    PARTING_MS = 200,
    /* The collector hangs up on a wrong key, but also when it dies, so once proves nothing. */
    HANG_UPS_TO_BLAME_THE_KEY = 3,
};

struct CollectorLink {
    Loop *loop;
    void *zmq;
    Socket *dealer, *monitor;
    char *endpoint, *address;
    Keys *keys;
    size_t max_message_bytes;
    unsigned dials, hang_ups;
    bool connected;
    LinkEvents events;
    void *context;

    /* The rest is for a collector that is given by name. ZeroMQ's own lookup would block the thread
     * that carries its messages, and it would try only one of the name's addresses. */
    Resolver *resolver;
    Lookup *lookup;
    LoopEvent *retry;
    unsigned attempts; /* since the last connection */
    GQueue held;       /* messages that wait for a connection */
    bool warned_of_name;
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

/* After a failed attempt to connect, looks the name up again and tries its next address. */
static void follow_attempt(CollectorLink *link, bool succeeded)
{
    if (succeeded) {
        evtimer_del(link->retry);
        g_clear_pointer(&link->lookup, lookup_cancel);
    } else if (!link->lookup && !evtimer_pending(link->retry, NULL)) {
        int64_t pause_ms = link->attempts == 1 ? RECONNECT_MS : RECONNECT_MAX_MS;
        loop_set_timer(link->retry, pause_ms * MILLISECOND);
    }
}

static void send_held(CollectorLink *link)
{
    for (GBytes *message; (message = g_queue_pop_head(&link->held)); g_bytes_unref(message))
        link_send(link, message);
}

static void on_monitor_event(zmq_msg_t *frames, G_GNUC_UNUSED size_t count, void *context)
{
    CollectorLink *link = context;
    SocketEvent event = socket_read_event(frames);
    if (event.kind == ZMQ_EVENT_CONNECTED || event.kind == ZMQ_EVENT_CONNECT_RETRIED) {
        follow_attempt(link, event.kind == ZMQ_EVENT_CONNECTED);
        return;
    }
    const char *mismatch = link->keys ? "uses no keys; leave out --key, or give the collector one"
                                      : "needs a key; give --key a file from `podprof keys`";
    link->connected = event.kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    if (link->connected) {
        link->hang_ups = link->attempts = 0;
        send_held(link);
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
    /* The last monitor's address stays taken for a while after it is closed, so use a new one. */
    g_autofree char *name = g_strdup_printf("events-%u", link->dials++);
    int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                 ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                 ZMQ_EVENT_DISCONNECTED |
                 (link->resolver ? ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED : 0);
    link->monitor = socket_monitor(dealer, link->zmq, name, events, on_monitor_event, link);
    return zmq_connect(socket_handle(dealer), link->address) == 0;
}

static void hang_up(CollectorLink *link)
{
    if (link->dealer)
        socket_end_monitor(link->dealer, link->monitor);
    g_clear_pointer(&link->dealer, socket_free);
    link->connected = false;
}

/* Each attempt tries the next address. IPv4 comes first, as it does for a listener on that name. */
static const char *next_number(CollectorLink *link, char **numbers)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (int ipv6 = 0; ipv6 <= 1; ipv6++) {
        for (char **number = numbers; *number; number++) {
            if ((**number == '[') == ipv6)
                g_ptr_array_add(order, *number);
        }
    }
    return order->pdata[link->attempts++ % order->len];
}

static void on_looked_up(char **numbers, const GError *error, void *context)
{
    CollectorLink *link = context;
    link->lookup = NULL;
    if (!numbers) {
        if (!link->warned_of_name)
            log_warning("%s; trying on, so check the name in --collector", error->message);
        link->warned_of_name = true;
        follow_attempt(link, false);
        return;
    }
    g_autofree char *address = endpoint_to_connect(next_number(link, numbers), NULL);
    if (link->dealer && g_str_equal(address, link->address))
        return;
    hang_up(link);
    g_free(link->address);
    link->address = g_steal_pointer(&address);
    if (!dial(link))
        follow_attempt(link, false);
}

static void look_up(EVENT_ARGUMENTS, void *context)
{
    CollectorLink *link = context;
    if (!link->lookup)
        link->lookup = resolver_look_up(link->resolver, true, on_looked_up, link);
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
    if (endpoint_is_named(address)) {
        link->resolver = resolver_new(loop, endpoint_without_scheme(address));
        link->retry = evtimer_new(loop, look_up, link);
        loop_set_timer(link->retry, 0);
        return link;
    }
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
    if (link->connected)
        socket_set(link->dealer, ZMQ_LINGER, PARTING_MS);
    hang_up(link);
    lookup_cancel(link->lookup);
    resolver_free(link->resolver);
    g_clear_pointer(&link->retry, event_free);
    g_queue_clear_full(&link->held, (GDestroyNotify)g_bytes_unref);
    zmq_ctx_term(link->zmq);
    g_free(link->endpoint);
    g_free(link->address);
    g_free(link->keys);
    g_free(link);
}

void link_reset(CollectorLink *link)
{
    hang_up(link);
    g_queue_clear_full(&link->held, (GDestroyNotify)g_bytes_unref);
    if (link->resolver)
        loop_set_timer(link->retry, 0);
    else
        dial(link);
}

void link_send(CollectorLink *link, GBytes *message)
{
    if (!link->resolver || link->connected)
        socket_send(link->dealer, g_bytes_get_data(message, NULL), g_bytes_get_size(message),
                    false);
    else if (link->held.length < SEND_QUEUE)
        g_queue_push_tail(&link->held, g_bytes_ref(message));
}
