#include "collector/gateway/http.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/listener.h>

#include "collector/gateway/http_metrics.h"

enum { MAX_HEADER_BYTES = 16 << 10, IDLE_TIMEOUT_S = 30, ACCEPT_PAUSE_US = 100000 };

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

static void reply(struct evhttp_request *request, int status, const char *type, const char *text)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, status, NULL, NULL);
}

static void on_metrics(struct evhttp_request *request, void *daemon)
{
    g_autoptr(Arena) arena = arena_new();
    JobMetrics jobs = {0};
    collector_daemon_measure_jobs(daemon, &jobs);
    g_autofree char *text = http_metrics_format(collector_daemon_status(daemon, arena, ""), &jobs);
    VEC_FREE(&jobs);
    reply(request, HTTP_OK, PROMETHEUS_TEXT, text);
}

/* The collector has one loop, so an answer shows that it is alive. */
static void on_health(struct evhttp_request *request, G_GNUC_UNUSED void *context)
{
    reply(request, HTTP_OK, PLAIN_TEXT, "ok\n");
}

static void on_other(struct evhttp_request *request, G_GNUC_UNUSED void *context)
{
    reply(request, HTTP_NOTFOUND, PLAIN_TEXT, "podprof serves /healthz and /metrics\n");
}

static void resume_accepting(EVENT_ARGUMENTS, void *listener)
{
    evconnlistener_enable(listener);
}

/* Out of descriptors, accept() would fail in a hot loop, and libevent would log each time. */
static void on_accept_failed(struct evconnlistener *listener, G_GNUC_UNUSED void *server)
{
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener,
                    &(struct timeval){.tv_usec = ACCEPT_PAUSE_US});
}

HttpServer *http_server_new(Loop *loop, int listener, CollectorDaemon *daemon)
{
    HttpServer *server = evhttp_new(loop);
    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(server, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_timeout(server, IDLE_TIMEOUT_S);
    evhttp_set_cb(server, "/healthz", on_health, NULL);
    evhttp_set_cb(server, "/metrics", on_metrics, daemon);
    evhttp_set_gencb(server, on_other, NULL);
    struct evhttp_bound_socket *bound = evhttp_accept_socket_with_handle(server, listener);
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), on_accept_failed);
    return server;
}

void http_server_free(HttpServer *server)
{
    evhttp_free(server);
}
