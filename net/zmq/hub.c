#include "net/zmq/hub.h"

#include <sys/resource.h>

#include "common/log.h"
#include "net/clock.h"
#include "net/endpoint.h"
#include "net/tcp.h"
#include "net/zmq/socket.h"

#define ZAP_ADDRESS "inproc://zeromq.zap.01"
#define ZAP_DOMAIN "podprof"
#define COMPLAINT_INTERVAL (10 * SECOND)
#define DESCRIPTOR_COMPLAINT_INTERVAL (60 * SECOND)

enum {
    /* Refuses clients while there is no ZAP handler. A draft name, which stable builds honour. */
    OPTION_ZAP_ENFORCE_DOMAIN = 93,
    BACKLOG = 4096,
    RECEIVE_QUEUE = 16,
    SEND_QUEUE = 1024,
    /* A routing id that ZeroMQ made: a zero byte and a counter. */
    ROUTING_ID_BYTES = 5,
};

enum { ZAP_VERSION, ZAP_SEQUENCE, ZAP_PEER_ADDRESS = 3, ZAP_CLIENT_KEY = 6, ZAP_FRAMES };

struct Hub {
    void *zmq;
    Socket *router, *zap, *monitor;
    Keys keys;
    char address[256];
    int port; /* 0 if it is not TCP */
    int64_t next_complaint, next_descriptor_complaint;
    HubReader *reader;
    void *context;
};

static const char *role_of_key(const Hub *hub, zmq_msg_t *key)
{
    for (KeyRole role = KEY_ROLE_WORKER; role < KEY_ROLE_COUNT; role++) {
        if (zmq_msg_size(key) == KEY_BYTES &&
            memcmp(zmq_msg_data(key), hub->keys.public[role], KEY_BYTES) == 0)
            return key_role_name(role);
    }
    return NULL;
}

static void on_zap_request(zmq_msg_t *frames, size_t count, void *context)
{
    Hub *hub = context;
    const char *role = count == ZAP_FRAMES ? role_of_key(hub, &frames[ZAP_CLIENT_KEY]) : NULL;
    if (!role && count == ZAP_FRAMES && clock_now().steady >= hub->next_complaint) {
        hub->next_complaint = clock_now().steady + COMPLAINT_INTERVAL;
        log_warning("refused a connection from %.*s, whose key is not known here",
                    (int)zmq_msg_size(&frames[ZAP_PEER_ADDRESS]),
                    (char *)zmq_msg_data(&frames[ZAP_PEER_ADDRESS]));
    }
    for (int i = ZAP_VERSION; i <= ZAP_SEQUENCE; i++)
        socket_send(hub->zap, zmq_msg_data(&frames[i]), zmq_msg_size(&frames[i]), true);
    /* Status, its text, the User-Id and metadata. */
    const char *const answer[] = {role ? "200" : "400", "", role ?: "", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(answer); i++)
        socket_send(hub->zap, answer[i], strlen(answer[i]), i + 1 < G_N_ELEMENTS(answer));
}

static void on_message(zmq_msg_t *frames, size_t count, void *context)
{
    Hub *hub = context;
    const uint8_t *routing_id = zmq_msg_data(&frames[0]);
    /* Only ZeroMQ's ids are taken: a peer that sets its own could pose as an earlier one. */
    if (count != 2 || zmq_msg_size(&frames[0]) != ROUTING_ID_BYTES || routing_id[0] != 0)
        return;
    uint32_t counter;
    memcpy(&counter, routing_id + 1, sizeof counter);
    /* ZeroMQ does not always attach the role to the id frame; the payload frame always has it. */
    const char *role = zmq_msg_gets(&frames[1], "User-Id");
    Peer peer = {
        .id = (PeerId)counter + 1,
        .may_work = !hub->zap || g_strcmp0(role, key_role_name(KEY_ROLE_WORKER)) == 0,
        .may_operate = !hub->zap || g_strcmp0(role, key_role_name(KEY_ROLE_OPERATOR)) == 0,
    };
    hub->reader(peer, zmq_msg_data(&frames[1]), zmq_msg_size(&frames[1]), hub->context);
}

static bool require_keys(Hub *hub, Loop *loop, const Keys *keys)
{
    hub->keys = *keys;
    hub->zap = socket_new(loop, hub->zmq, ZMQ_REP, on_zap_request, hub);
    socket_set_bytes(hub->router, ZMQ_ZAP_DOMAIN, ZAP_DOMAIN, strlen(ZAP_DOMAIN));
    socket_set(hub->router, OPTION_ZAP_ENFORCE_DOMAIN, 1);
    socket_set(hub->router, ZMQ_CURVE_SERVER, 1);
    socket_set_bytes(hub->router, ZMQ_CURVE_SECRETKEY, keys->secret, KEY_BYTES);
    return zmq_bind(socket_handle(hub->zap), ZAP_ADDRESS) == 0;
}

/* ZeroMQ has no limit on connections, and once accept() fails it retries in a hot loop. So
 * connections are dropped before descriptors run out. */
static void on_accepted(zmq_msg_t *frames, G_GNUC_UNUSED size_t count, void *context)
{
    Hub *hub = context;
    int fd = socket_read_event(frames).value;
    /* The event may be old, and the number may have gone to another socket or a file since. */
    if (!tcp_takes_reserve(fd) || tcp_port(fd) != hub->port)
        return;
    shutdown(fd, SHUT_RDWR);
    if (clock_now().steady >= hub->next_descriptor_complaint) {
        hub->next_descriptor_complaint = clock_now().steady + DESCRIPTOR_COMPLAINT_INTERVAL;
        log_warning("dropping new connections for lack of file descriptors; each worker takes one, "
                    "so raise the hard limit (ulimit -Hn, or LimitNOFILE)");
    }
}

/* Each peer takes a descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

Hub *hub_open(Loop *loop, const char *address, const Keys *keys, size_t max_message_bytes,
              HubReader *reader, void *context, GError **error)
{
    raise_descriptor_limit();
    Hub *hub = g_new(Hub, 1);
    *hub = (Hub){zmq_ctx_new(), .reader = reader, .context = context};
    hub->router = socket_new(loop, hub->zmq, ZMQ_ROUTER, on_message, hub);
    hub->monitor =
        socket_monitor(hub->router, hub->zmq, "events", ZMQ_EVENT_ACCEPTED, on_accepted, hub);
    socket_set_up_tcp(hub->router, address, max_message_bytes);
    socket_set(hub->router, ZMQ_ROUTER_MANDATORY, 1);
    socket_set(hub->router, ZMQ_BACKLOG, BACKLOG);
    socket_set(hub->router, ZMQ_RCVHWM, RECEIVE_QUEUE);
    socket_set(hub->router, ZMQ_SNDHWM, SEND_QUEUE);
    if ((keys && !require_keys(hub, loop, keys)) ||
        zmq_bind(socket_handle(hub->router), address) != 0) {
        fail(error, "cannot listen on %s: %s; choose another --listen", address,
             zmq_strerror(errno));
        hub_close(hub);
        return NULL;
    }
    size_t size = sizeof hub->address;
    zmq_getsockopt(socket_handle(hub->router), ZMQ_LAST_ENDPOINT, hub->address, &size);
    if (endpoint_without_scheme(hub->address) != hub->address)
        hub->port = g_ascii_strtoll(strrchr(hub->address, ':') + 1, NULL, 10);
    /* ZeroMQ says [::] here. Scripts that read the log expect 0.0.0.0 for every interface. */
    if (endpoint_is_wildcard(address))
        g_snprintf(hub->address, sizeof hub->address, "tcp://0.0.0.0:%d", hub->port);
    return hub;
}

void hub_close(Hub *hub)
{
    if (!hub)
        return;
    socket_end_monitor(hub->router, hub->monitor);
    socket_free(hub->router);
    socket_free(hub->zap);
    zmq_ctx_term(hub->zmq);
    g_free(hub);
}

const char *hub_address(const Hub *hub)
{
    return hub->address;
}

bool hub_send(Hub *hub, PeerId to, GBytes *message)
{
    uint8_t routing_id[ROUTING_ID_BYTES] = {0};
    uint32_t counter = to - 1;
    memcpy(routing_id + 1, &counter, sizeof counter);
    if (!socket_send(hub->router, routing_id, sizeof routing_id, true))
        return errno != EHOSTUNREACH;
    socket_send(hub->router, g_bytes_get_data(message, NULL), g_bytes_get_size(message), false);
    return true;
}
