/* The gRPC port to which TensorFlow's debug ops send, joined to the debug agent. */
#include "common/log.h"
#include "net/grpc/server.h"
#include "net/tcp.h"
#include "worker/services/debug/agent.h"
#include "worker/services/services.h"

enum { MAX_EVENT_BYTES = 16 << 20 }; /* TensorFlow cuts its chunks at about 4 MB */

typedef struct {
    DebugAgent *agent;
    GrpcServer *grpc; /* NULL when it is off */
    LoopEvent *wake;
    bool has_served;
} DebugServer;

static void wake(DebugServer *server)
{
    event_active(server->wake, EV_TIMEOUT, 0);
}

static void send_reply(GrpcStream *stream, const GString *reply)
{
    g_autoptr(GrpcBody) body = grpc_body_new(NULL);
    evbuffer_add(body, reply->str, reply->len);
    grpc_stream_send(stream, body);
}

static ListenerStream *events_of(GrpcStream *stream, DebugServer *server)
{
    void **data = grpc_stream_data(stream);
    server->has_served = true;
    return *data ?: (*data = listener_open(debug_agent_listener(server->agent)));
}

static void on_event(GrpcStream *stream, const uint8_t *data, size_t size, void *server)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    if (listener_receive(events_of(stream, server), wire_over(data, size), clock_now().wall, reply))
        send_reply(stream, reply);
    wake(server);
}

static void on_run_end(GrpcStream *stream, void *server)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    listener_close(events_of(stream, server), reply);
    if (reply->len)
        send_reply(stream, reply);
    grpc_stream_finish(stream, GRPC_OK, NULL);
    wake(server);
}

static void on_cancelled(GrpcStream *stream, void *server)
{
    g_autoptr(GString) unsent = g_string_new(NULL);
    listener_close(events_of(stream, server), unsent);
    wake(server);
}

/* tfdbg's Python wrappers send these before a run, and raise if they are refused. */
static void on_source(GrpcStream *stream, G_GNUC_UNUSED const uint8_t *data,
                      G_GNUC_UNUSED size_t size, void *context)
{
    DebugServer *server = context;
    g_autoptr(GrpcBody) empty = grpc_body_new(NULL);
    grpc_stream_send(stream, empty);
    grpc_stream_finish(stream, GRPC_OK, NULL);
    debug_agent_count_skipped(server->agent);
    wake(server);
}

static const GrpcMethod methods[] = {
    {"/tensorflow.EventListener/SendEvents", MAX_EVENT_BYTES, on_event, on_run_end, on_cancelled},
    {"/tensorflow.EventListener/SendTracebacks", MAX_EVENT_BYTES, on_source},
    {"/tensorflow.EventListener/SendSourceFiles", MAX_EVENT_BYTES, on_source},
    {NULL},
};

static void *open_server(const ServiceHost *host, GError **error)
{
    const char *address = host->options->debug_listen;
    int port = address ? tcp_listen(address, host->options->insecure, error) : -1;
    if (address && port < 0)
        return NULL;
    DebugServer *server = g_new(DebugServer, 1);
    *server = (DebugServer){debug_agent_new(host->worker, control_new_id(), address != NULL),
                            .wake = host->wake};
    if (address) {
        log_info("serving debug events on port %d", tcp_port(port));
        server->grpc = grpc_server_new(host->loop, port, methods, server);
    }
    return server;
}

static void close_server(void *self)
{
    DebugServer *server = self;
    grpc_server_free(server->grpc);
    debug_agent_free(server->agent);
    g_free(server);
}

/* A job fails if the listener that it has connected to vanishes. */
static const char *needed_by_job(const void *server)
{
    return ((const DebugServer *)server)->has_served ? "the debug listener" : NULL;
}

const ServiceEntry debug_service_entry = {open_server, close_server, needed_by_job};
