#include <fcntl.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/run/wrapper.h"
#include "cli/support/site.h"
#include "common/log.h"
#include "proto/beats.h"

/* Below the ports that Kubernetes and the kernel hand out. */
enum {
    FIRST_PORT = 22000,
    PORTS = 7000,
    SHORTEST_HANG_MS = 1000,
    LONGEST_DELAY_MS = 24 * 3600 * 1000
};

typedef struct {
    Site site;
    char *logdir, *capture_after, *duration, *hang_after, *on_incident, *head, *http_listen;
    char *name, *node, *spool;
    int steps;
    gboolean no_watch;
} Arguments;

static void arguments_clear(Arguments *in)
{
    site_clear(&in->site);
    char *texts[] = {in->logdir, in->capture_after, in->duration, in->hang_after, in->on_incident,
                     in->head,   in->http_listen,   in->name,     in->node,       in->spool};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool parse_ms(const char *option, const char *text, int64_t least, int64_t most, int64_t *ms,
                     GError **error)
{
    int64_t ns = 0;
    bool is_good = !text || option_parse_time(option, text, least, most, &ns, error);
    *ms = ns / MILLISECOND;
    return is_good;
}

static bool settle_watching(const Arguments *in, WatchSettings *out, GError **error)
{
    if (in->steps < 0 || (in->steps && in->duration))
        return fail_usage(error, "give a positive --steps or a --duration, not both");
    if (in->no_watch && (in->hang_after || in->on_incident))
        return fail_usage(error, "with --no-watch there are no incidents, so --hang-after and "
                                 "--on-incident would do nothing");
    *out = (WatchSettings)PODPROF__WATCH_SETTINGS__INIT;
    out->watch = !in->no_watch;
    out->has_timed_capture = in->capture_after != NULL;
    out->steps = in->steps;
    return parse_ms("--capture-after", in->capture_after, 0, LONGEST_DELAY_MS,
                    &out->capture_after_ms, error) &&
           parse_ms("--duration", in->duration, 1, MAX_DURATION_MS, &out->duration_ms, error) &&
           parse_ms("--hang-after", in->hang_after, SHORTEST_HANG_MS, MAX_WAIT_MS,
                    &out->hang_after_ms, error);
}

static bool take_head(const char *address, Launch *launch, RunPlan *plan, Arena *arena,
                      GError **error)
{
    const char *port, *host = launch_split_address(address, &port, arena);
    guint64 number = 0;
    if (!*host || (port && !g_ascii_string_to_unsigned(port, 10, 1, G_MAXUINT16, &number, NULL)))
        return fail_usage(error, "--head takes HOST or HOST:PORT, not '%s'", address);
    plan->port = (int)number;
    launch->job =
        launch->job ?: g_strdelimit(arena_join(arena, host, port ? "-" : "", port ?: ""), ":", '_');
    launch->head = host;
    launch->place = HEAD_BY_ADDRESS;
    return true;
}

static bool settle_job(Arguments *in, char *const *command, RunPlan *plan, Arena *arena,
                       GError **error)
{
    Site *site = &in->site;
    option_default(&site->collector, "PODPROF_COLLECTOR", NULL);
    option_default(&site->key_path, "PODPROF_KEY", NULL);
    option_default(&site->job, "PODPROF_JOB", NULL);
    option_default(&in->head, "PODPROF_HEAD", NULL);
    option_default(&in->name, "PODPROF_NAME", NULL);
    option_default(&in->spool, "PODPROF_SPOOL", NULL);
    option_default(&in->node, "PODPROF_NODE", "");
    Launch launch = launch_detect(command, arena);
    if (in->head && site->collector)
        return fail_usage(
            error,
            "give --collector for a standing collector or --head for the job's own, not both");
    if (in->head && !take_head(in->head, &launch, plan, arena, error))
        return false;
    /* The launcher's list names hosts as the launcher does. */
    const char *launchers_name = launch.hosts ? g_getenv("SLURMD_NODENAME") : NULL;
    plan->host = in->name ?: launchers_name ?: g_get_host_name();
    plan->hosts = !in->name && launchers_name ? launch.hosts : "";
    plan->node = in->node;
    plan->job = site->job ?: launch.job ?: arena_printf(arena, "%.100s-%d", plan->host, getpid());
    plan->collector = site->collector;
    plan->is_alone = !launch.job && !site->collector;
    plan->head = launch.job ? launch.head : "localhost";
    plan->place = launch.place;
    plan->port = plan->port ?: FIRST_PORT + (int)(g_str_hash(plan->job) % PORTS);
    g_autofree char *key_path =
        site->key_path ? g_canonicalize_filename(site->key_path, NULL) : NULL;
    plan->key_path = key_path ? arena_strdup(arena, key_path) : NULL;
    plan->logdir = in->logdir ?: DEFAULT_LOGDIR;
    plan->spool = in->spool;
    plan->http_listen = in->http_listen;
    plan->on_incident = in->on_incident;
    return name_check("host name", plan->host, MAX_NAME_BYTES, error) &&
           name_check("job name", plan->job, MAX_NAME_BYTES, error) &&
           (!*plan->node || name_check("node name", plan->node, MAX_NAME_BYTES, error));
}

/* Otherwise a file of ours would take the number, and get what is written there. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    }
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Arguments) in = {0};
    const GOptionEntry options[] = {
        TEXT_OPTION("logdir", &in.logdir, "DIR",
                    "Where runs and incidents go, on the first host (" DEFAULT_LOGDIR ")"),
        TEXT_OPTION("capture-after", &in.capture_after, "TIME",
                    "Capture once, this long after the first step, and print the verdict"),
        TEXT_OPTION("duration", &in.duration, "TIME", "The length of a capture (about ten steps)"),
        {"steps", 0, 0, G_OPTION_ARG_INT, &in.steps, "Size a capture to hold N whole steps", "N"},
        FLAG_OPTION("no-watch", &in.no_watch, "Do not look for slowdowns, hangs and deaths"),
        TEXT_OPTION("hang-after", &in.hang_after, "TIME",
                    "The silence that is a hang (1m, or twice the longest so far)"),
        TEXT_OPTION("on-incident", &in.on_incident, "COMMAND",
                    "A shell command to run for each incident; $1 is a file of its facts"),
        TEXT_OPTION("head", &in.head, "HOST[:PORT]",
                    "The first host, if no launcher names it ($PODPROF_HEAD)"),
        TEXT_OPTION("http-listen", &in.http_listen, "HOST:PORT",
                    "For Prometheus, on the first host (off)"),
        TEXT_OPTION("collector", &in.site.collector, "ENDPOINT",
                    "A standing collector, in place of the job's own ($PODPROF_COLLECTOR)"),
        KEY_OPTION(in.site),
        JOB_OPTION(in.site, "The job's name, in place of the launcher's"),
        TEXT_OPTION("name", &in.name, "HOST", "This host's name ($PODPROF_NAME, else its own)"),
        TEXT_OPTION("spool", &in.spool, "DIR",
                    "Where traces wait ($PODPROF_SPOOL, else /var/tmp/podprof-UID)"),
        {NULL},
    };
    g_autoptr(Arena) arena = arena_new();
    RunPlan plan = {0};
    if (!command_parse(self, options, &argc, &argv, error))
        return EXIT_FAILED;
    argv[argc] = NULL;
    char **command = argv + 1 + (argc > 1 && g_str_equal(argv[1], "--"));
    if (!*command)
        return command_misused(error, "give the command to run, after --");
    if (!settle_watching(&in, &plan.settings, error) ||
        !settle_job(&in, command, &plan, arena, error))
        return EXIT_FAILED;
    /* An outer `run` already serves this job. */
    if (g_file_test(g_getenv(JOB_DIR_VARIABLE) ?: "", G_FILE_TEST_IS_DIR))
        wrapper_exec(command);
    reserve_standard_descriptors();
    if (job_dir_join(&plan.dir, plan.job, plan.host, error))
        wrapper_run(&plan, command);
    log_warning("%s; the job goes on without a profiler on this host (PODPROF_TMPDIR chooses "
                "another place than /tmp)",
                (*error)->message);
    wrapper_exec(command);
}

const Command run_command = {
    .name = "run",
    .arguments = "-- COMMAND...",
    .summary = "Run a training command: watch it, capture it, and say what slows or stops it",
    .details =
        "Wrap each rank, as under srun, mpirun or Kubernetes, or each host's launcher, such\n"
        "as torchrun. The job needs no change. Hosts authenticate with keys in ~/.podprof,\n"
        "or, if they share no home directory, with the same $PODPROF_SECRET.\n\n"
        "Input, output, signals and the exit code are the command's. If podprof fails, it\n"
        "warns once and the command runs on. Afterwards, traces get up to 60 s to arrive.",
    .example = "srun podprof run --capture-after 2m -- python train.py",
    .run = run,
    .takes_a_command = true,
};
