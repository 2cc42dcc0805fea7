#include "cli/commands/commands.h"
#include "cli/support/site.h"
#include "collector/daemon/daemon.h"
#include "collector/gateway/gateway.h"
#include "collector/gateway/http.h"
#include "common/log.h"
#include "common/text.h"
#include "net/endpoint.h"
#include "net/tcp.h"

enum { SHORTEST_HOST_TIMEOUT_MS = 200 };

typedef struct {
    Site site;
    char *logdir, *listen, *on_complete, *upload_rate, *host_timeout, *forget_after, *child_memory;
    char *grpc_listen, *http_listen, *keep_for, *keep_size;
    gboolean insecure;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    site_clear(&arguments->site);
    g_free(arguments->logdir);
    g_free(arguments->listen);
    g_free(arguments->grpc_listen);
    g_free(arguments->http_listen);
    g_free(arguments->on_complete);
    g_free(arguments->upload_rate);
    g_free(arguments->host_timeout);
    g_free(arguments->forget_after);
    g_free(arguments->child_memory);
    g_free(arguments->keep_for);
    g_free(arguments->keep_size);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool settle(Arguments *in, CollectorOptions *out, GError **error)
{
    if (!in->logdir || !*in->logdir)
        return fail_usage(error, "say where runs go with --logdir DIR");
    if (!site_settle(&in->site, KEY_ROLE_COLLECTOR, error))
        return false;
    *out = (CollectorOptions){
        .logdir = in->logdir,
        .listen = in->listen ?: DEFAULT_ENDPOINT,
        .keys = in->site.keys,
        .insecure = in->insecure,
        .on_complete = in->on_complete,
    };
    return option_parse_time("--host-timeout", in->host_timeout ?: "10s", SHORTEST_HOST_TIMEOUT_MS,
                             MAX_WAIT_MS, &out->host_timeout_ns, error) &&
           option_parse_time("--forget-after", in->forget_after ?: "1h", 0, MAX_WAIT_MS,
                             &out->forget_after_ns, error) &&
           text_parse_duration(in->keep_for ?: "0s", &out->retention.age_ns, error) &&
           text_parse_size(in->keep_size ?: "0", &out->retention.total_bytes, error) &&
           text_parse_size(in->upload_rate ?: "0", &out->upload_bytes_per_s, error) &&
           text_parse_size(in->child_memory ?: "16G", &out->child_memory_bytes, error);
}

/* Sets `listener` to -1 if there is no address. */
static bool open_port(const char *service, const char *address, bool anywhere, int *listener,
                      GError **error)
{
    *listener = address ? tcp_listen(address, anywhere, error) : -1;
    if (*listener >= 0)
        log_info("serving %s on port %d", service, tcp_port(*listener));
    return !address || *listener >= 0;
}

static void warn_if_open(const char *http_address)
{
    bool local = true;
    g_free(endpoint_to_bind(http_address, &local, NULL));
    if (!local)
        log_warning("keys do not cover --http-listen: whoever reaches %s can read the names and "
                    "state of hosts and jobs",
                    http_address);
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Arguments) in = {0};
    const GOptionEntry entries[] = {
        TEXT_OPTION("logdir", &in.logdir, "DIR", "Where runs go; XProf opens it as it is"),
        TEXT_OPTION("listen", &in.listen, "ENDPOINT",
                    "For workers and operators (" DEFAULT_ENDPOINT "; *:PORT is every interface)"),
        TEXT_OPTION("grpc-listen", &in.grpc_listen, "HOST:PORT",
                    "For XProf, TensorBoard and TensorFlow's client (off)"),
        TEXT_OPTION("http-listen", &in.http_listen, "HOST:PORT",
                    "For /healthz and Prometheus's /metrics (off)"),
        KEY_OPTION(in.site),
        FLAG_OPTION("insecure", &in.insecure, "Listen beyond loopback with no authentication"),
        TEXT_OPTION("on-complete", &in.on_complete, "COMMAND",
                    "A shell command to run for each whole run"),
        TEXT_OPTION("upload-rate", &in.upload_rate, "SIZE",
                    "Bytes a second for raw traces, over all hosts (no limit)"),
        TEXT_OPTION("host-timeout", &in.host_timeout, "TIME",
                    "The silence after which a host is named as missing (10s)"),
        TEXT_OPTION("forget-after", &in.forget_after, "TIME",
                    "The silence after which a host has left its job (1h)"),
        TEXT_OPTION("keep-for", &in.keep_for, "TIME",
                    "Remove runs that are older, as in 30d (never)"),
        TEXT_OPTION("keep-size", &in.keep_size, "SIZE",
                    "Remove the oldest runs beyond this total (never)"),
        TEXT_OPTION("child-memory", &in.child_memory, "SIZE",
                    "The cap on each `merge` (16G; 0 for none)"),
        {NULL},
    };
    CollectorOptions options;
    if (!command_parse(self, entries, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) || !settle(&in, &options, error))
        return EXIT_FAILED;
    g_autoptr(Loop) loop = loop_new();
    g_autoptr(CollectorDaemon) daemon = collector_daemon_new(loop, &options, error);
    int grpc_port, http_port;
    /* HTTP only reads, so a site with keys can be probed without opening gRPC by --insecure. */
    if (!daemon || !open_port("gRPC", in.grpc_listen, in.insecure, &grpc_port, error) ||
        !open_port("HTTP", in.http_listen, in.insecure || options.keys, &http_port, error))
        return EXIT_FAILED;
    if (in.http_listen && !in.insecure)
        warn_if_open(in.http_listen);
    g_autoptr(Gateway) gateway =
        grpc_port < 0 ? NULL : gateway_new(loop, grpc_port, daemon, options.child_memory_bytes);
    g_autoptr(HttpServer) http = http_port < 0 ? NULL : http_server_new(loop, http_port, daemon);
    collector_daemon_run(daemon);
    return EXIT_COMPLETE;
}

const Command collector_command = {
    .name = "collector",
    .arguments = "--logdir DIR",
    .summary = "Run once per pod: start captures, gather the traces and merge them",
    .details = "The --on-complete command finds the run in $PODPROF_RUN_DIR, with $PODPROF_RUN,\n"
               "$PODPROF_JOB and $PODPROF_RUN_STATE (complete or partial).",
    .example = "podprof collector --logdir /data/profiles --listen '*:7420' --key collector.key",
    .run = run,
};
