#include "cli/commands/commands.h"
#include "cli/support/site.h"
#include "common/text.h"
#include "worker/daemon/daemon.h"
#include "worker/targets/list.h"

typedef struct {
    Site site;
    char **targets;
    char *name, *node, *hosts, *spool, *spool_limit, *child_memory, *drain_timeout;
    char *debug_listen;
    gboolean insecure;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    site_clear(&arguments->site);
    g_strfreev(arguments->targets);
    g_free(arguments->name);
    g_free(arguments->node);
    g_free(arguments->hosts);
    g_free(arguments->spool);
    g_free(arguments->spool_limit);
    g_free(arguments->child_memory);
    g_free(arguments->drain_timeout);
    g_free(arguments->debug_listen);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool settle(Arena *arena, Arguments *in, WorkerOptions *out, GError **error)
{
    if (!site_settle(&in->site, KEY_ROLE_WORKER, error))
        return false;
    option_default(&in->name, "PODPROF_NAME", g_get_host_name());
    option_default(&in->node, "PODPROF_NODE", "");
    option_default(&in->hosts, "PODPROF_HOSTS", "");
    option_default(&in->spool, "PODPROF_SPOOL", NULL);
    const char *from_environment[] = {g_getenv("PODPROF_TARGET"), NULL};
    *out = (WorkerOptions){
        .config = {in->name, *in->site.job ? in->site.job : "default", in->node, in->hosts},
        .collector = in->site.collector,
        .keys = in->site.keys,
        .spool = in->spool,
        .services = {in->debug_listen, in->insecure},
    };
    WorkerConfig *config = &out->config;
    return name_check("host name", config->name, MAX_NAME_BYTES, error) &&
           name_check("job name", config->job, MAX_NAME_BYTES, error) &&
           (!*in->node || name_check("node name", in->node, MAX_NAME_BYTES, error)) &&
           (!*in->hosts || option_check_hosts(in->hosts, error)) &&
           target_list_parse(arena, (const char **)in->targets ?: from_environment, config,
                             error) &&
           text_parse_size(in->spool_limit ?: "10G", &config->spool_limit_bytes, error) &&
           text_parse_size(in->child_memory ?: "8G", &out->child_memory_bytes, error) &&
           option_parse_time("--drain-timeout", in->drain_timeout ?: "20s", 0, MAX_WAIT_MS,
                             &out->drain_timeout_ns, error);
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Arguments) in = {0};
    const GOptionEntry entries[] = {
        SITE_OPTIONS(in.site),
        {"target", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &in.targets,
         "A profiler port, a range, or kineto; repeats ($PODPROF_TARGET)", "[LABEL=]HOST:PORT"},
        TEXT_OPTION("name", &in.name, "HOST", "This host's name ($PODPROF_NAME, else its own)"),
        JOB_OPTION(in.site, "The job that it belongs to"),
        TEXT_OPTION("node", &in.node, "NODE", "The machine under this container ($PODPROF_NODE)"),
        TEXT_OPTION("hosts", &in.hosts, "LIST",
                    "All the job's hosts, to name any that never comes ($PODPROF_HOSTS)"),
        TEXT_OPTION("spool", &in.spool, "DIR",
                    "Where traces wait ($PODPROF_SPOOL, else /var/tmp/podprof-UID)"),
        TEXT_OPTION("spool-limit", &in.spool_limit, "SIZE",
                    "The spool's cap, other jobs' traces included (10G)"),
        TEXT_OPTION("child-memory", &in.child_memory, "SIZE",
                    "The cap on each `summarize` (8G; 0 for none)"),
        TEXT_OPTION("drain-timeout", &in.drain_timeout, "TIME",
                    "How long uploads may go on after SIGTERM (20s)"),
        TEXT_OPTION("debug-listen", &in.debug_listen, "HOST:PORT",
                    "For TensorFlow's debug ops; see `podprof debug` (off)"),
        FLAG_OPTION("insecure", &in.insecure, "Let --debug-listen reach beyond loopback"),
        {NULL},
    };
    g_autoptr(Arena) arena = arena_new();
    WorkerOptions options;
    if (!command_parse(self, entries, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) || !settle(arena, &in, &options, error))
        return EXIT_FAILED;
    g_autoptr(Loop) loop = loop_new();
    g_autoptr(WorkerDaemon) daemon = worker_daemon_new(loop, &options, error);
    return daemon && worker_daemon_run(daemon, error) ? EXIT_COMPLETE : EXIT_FAILED;
}

const Command worker_command = {
    .name = "worker",
    .arguments = "--target [LABEL=]HOST:PORT...",
    .summary = "Run on each host: capture its training processes for a collector",
    .details =
        "A target is the port that the job gave to its framework's start_server. A range,\n"
        "such as gpu=localhost:9000-9007, names one process per port: gpu0 to gpu7.\n"
        "TensorFlow writes its trace itself, so it must see the spool at the same path.\n"
        "The target kineto, or kineto:DIR, stands for every PyTorch rank of the host. Start\n"
        "that job with KINETO_USE_DAEMON=1, KINETO_CONFIG and any KINETO_IPC_SOCKET_DIR=DIR.",
    .example = "podprof worker --collector head:7420 --key worker.key --target localhost:9012",
    .run = run,
};
