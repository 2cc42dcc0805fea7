#include "web/server/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "common/log.h"
#include "net/background.h"
#include "net/endpoint.h"
#include "net/tcp.h"
#include "web/server/routes.h"

enum { HTTP_FORBIDDEN = 403, HTTP_UNPROCESSABLE = 422 };
enum { MAX_HEADER_BYTES = 64 << 10, MAX_WAITING = 64 };

struct ViewServer {
    Library library;
    Access access;
    char *address;
    struct evhttp *http;
    Background *queues[QUEUE_COUNT];
    unsigned waiting[QUEUE_COUNT];
    gint is_closing;
};

typedef struct {
    ViewServer *server;
    struct evhttp_request *request;
    const Route *route;
    Query query;
    struct evbuffer *body;
    GError *error;
} Job;

static void reply(struct evhttp_request *request, int status, const char *content_type,
                  struct evbuffer *body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", content_type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
    evhttp_send_reply(request, status, NULL, body);
}

static void refuse(struct evhttp_request *request, int status, const char *reason)
{
    g_autofree char *text = g_utf8_make_valid(reason, -1);
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
    reply(request, status, "text/plain; charset=utf-8", NULL);
}

static ssize_t add_to_body(void *body, const char *bytes, size_t size)
{
    return evbuffer_add(body, bytes, size) == 0 ? (ssize_t)size : 0;
}

static void attach_file(Job *job)
{
    FILE *file = job->query.stream;
    if (fflush(file) != 0 || ferror(file) ||
        evbuffer_add_file(job->body, dup(fileno(file)), 0, ftello(file)) != 0)
        fail_errno(&job->error,
                   "cannot keep the download in " P_tmpdir "; choose less, or free space");
}

static void work(void *data)
{
    Job *job = data;
    Query *query = &job->query;
    if (g_atomic_int_get(&job->server->is_closing)) {
        fail(&job->error, "`podprof view` is stopping");
        return;
    }
    query->stream =
        job->route->is_large
            ? tmpfile()
            : fopencookie(job->body, "w", (cookie_io_functions_t){.write = add_to_body});
    if (!query->stream) {
        fail_errno(&job->error, "cannot make a file in " P_tmpdir);
        return;
    }
    g_autoptr(Arena) arena = query->arena = arena_new();
    if (job->route->answer(query, &job->error) && job->route->is_large)
        attach_file(job);
    fclose(query->stream);
}

static void job_free(Job *job)
{
    evhttp_clear_headers(&job->query.query);
    evbuffer_free(job->body);
    g_clear_error(&job->error);
    g_free(job);
}

static void finish(void *data)
{
    Job *job = data;
    job->server->waiting[job->route->queue]--;
    if (job->error)
        refuse(job->request, job->error->code == ERROR_USAGE ? HTTP_BADREQUEST : HTTP_UNPROCESSABLE,
               job->error->message);
    else
        reply(job->request, HTTP_OK, job->route->content_type, job->body);
    job_free(job);
}

static void on_request(struct evhttp_request *request, void *context)
{
    ViewServer *server = context;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    Job *job = g_new(Job, 1);
    *job = (Job){server,
                 request,
                 routes_find(evhttp_uri_get_path(uri) ?: ""),
                 {&server->library},
                 evbuffer_new()};
    /* A malformed query is left empty. */
    evhttp_parse_query_str(evhttp_uri_get_query(uri) ?: "", &job->query.query);
    if (!access_check(&server->access,
                      evhttp_find_header(evhttp_request_get_input_headers(request), "Host"),
                      evhttp_find_header(&job->query.query, "token"), &job->error)) {
        refuse(request, HTTP_FORBIDDEN, job->error->message);
    } else if (!job->route) {
        refuse(request, HTTP_NOTFOUND, "there is no such page; open the address that was printed");
    } else if (server->waiting[job->route->queue] == MAX_WAITING) {
        refuse(request, HTTP_SERVUNAVAIL, "too many requests are waiting; try again soon");
    } else {
        server->waiting[job->route->queue]++;
        background_run(server->queues[job->route->queue], work, finish, job);
        return;
    }
    job_free(job);
}

static char *address_of(const char *endpoint, int port, const Access *access)
{
    const char *bound = endpoint_without_scheme(endpoint);
    g_autofree char *host = endpoint_is_wildcard(endpoint)
                                ? g_strdup(g_get_host_name())
                                : g_strndup(bound, strrchr(bound, ':') - bound);
    return g_strdup_printf("http://%s:%d/%s%s", host, port, access->is_local ? "" : "?token=",
                           access->is_local ? "" : access->token);
}

static bool start_listening(ViewServer *server, Loop *loop, const char *listen, GError **error)
{
    bool is_local;
    g_autofree char *endpoint = endpoint_to_bind(listen, &is_local, error);
    if (!endpoint || !access_init(&server->access, is_local, error))
        return false;
    int fd = tcp_listen(endpoint, true, error);
    if (fd < 0)
        return false;
    /* Connections inherit this. Without it the end of an answer may wait 40 ms. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    server->address = address_of(endpoint, tcp_port(fd), &server->access);
    server->http = evhttp_new(loop);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, 0);
    evhttp_set_gencb(server->http, on_request, server);
    return evhttp_accept_socket(server->http, fd) == 0 ||
           fail_errno(error, "cannot listen on %s", listen);
}

static bool is_one_run(const Root *root, RunCatalog *catalog)
{
    g_autoptr(Arena) arena = arena_new();
    const Podprof__RunCatalog *list = run_catalog_list(catalog, arena);
    if (!list->n_runs)
        log_warning("%s has no runs yet; they will be listed as they appear", root->path);
    return list->n_runs == 1 && g_str_equal(list->runs[0]->id, ROOT_RUN);
}

ViewServer *view_server_new(Loop *loop, const Root *root, const char *listen, size_t memory_bytes,
                            GError **error)
{
    g_autoptr(ViewServer) server = g_new0(ViewServer, 1);
    RunCatalog *catalog = run_catalog_new(root);
    server->library = (Library){root,
                                memory_bytes,
                                false,
                                catalog,
                                reports_new(root, catalog),
                                open_traces_new(root, memory_bytes)};
    if (!start_listening(server, loop, listen, error))
        return NULL;
    server->library.is_one_run = is_one_run(root, catalog);
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        server->queues[queue] = background_new(loop, 1);
    return g_steal_pointer(&server);
}

void view_server_free(ViewServer *server)
{
    g_atomic_int_set(&server->is_closing, true);
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        background_free(server->queues[queue]);
    g_clear_pointer(&server->http, evhttp_free);
    open_traces_free(server->library.traces);
    reports_free(server->library.reports);
    run_catalog_free(server->library.catalog);
    g_free(server->address);
    g_free(server);
}

const char *view_server_address(const ViewServer *server)
{
    return server->address;
}

const Access *view_server_access(const ViewServer *server)
{
    return &server->access;
}
