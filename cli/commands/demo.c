#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "common/file.h"
#include "common/log.h"
#include "common/vec.h"
#include "demo/trainer.h"
#include "net/tcp.h"

enum {
    MIN_HOSTS = 2,
    MAX_HOSTS = 64,
    /* The ranks share this machine's cores, so the fault grows with their number to stand out. */
    DELAY_US = 30000,
    DELAY_US_PER_HOST = 2500,
    WINDOW_MS = 2000,
    FEWEST_STEPS = 20,
    NOT_STARTED = 127,
};

typedef struct {
    int hosts;
    const char *out;
    char *scratch, *endpoint;
    int *ports;
    VEC(pid_t) children;
    sigset_t original_mask;
} Demo;

static char *host_name(int rank)
{
    return g_strdup_printf("node%02d", rank + 1);
}

static int slow_rank(const Demo *demo)
{
    return demo->hosts / 2;
}

static int input_delay_us(const Demo *demo)
{
    return DELAY_US + DELAY_US_PER_HOST * demo->hosts;
}

/* Like fork(), but the child cannot outlive us. Ctrl-C reaches it only by way of the demo. */
static pid_t fork_child(Demo *demo, GError **error)
{
    pid_t parent = getpid(), pid = fork();
    if (pid < 0) {
        fail_errno(error, "cannot start a process; try fewer --hosts");
    } else if (pid > 0) {
        VEC_PUSH(&demo->children, pid);
    } else {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(NOT_STARTED);
        sigprocmask(SIG_SETMASK, &demo->original_mask, NULL);
    }
    return pid;
}

G_GNUC_NORETURN static void be_rank(const Demo *demo, const Tree *tree, int rank, int port_pipe)
{
    char *problem;
    PodprofTracer *tracer = podprof_tracer_start("127.0.0.1:0", &problem);
    int port = podprof_tracer_port(tracer);
    if (!tracer)
        log_error("%s", problem);
    else if (write(port_pipe, &port, sizeof port) == sizeof port)
        trainer_run(tracer, tree, rank, rank == slow_rank(demo) ? input_delay_us(demo) : 0);
    _exit(EXIT_FAILED);
}

static bool start_rank(Demo *demo, const Tree *tree, int rank, GError **error)
{
    int ends[2];
    if (pipe(ends) != 0)
        return fail_errno(error, "cannot start a training process");
    pid_t pid = fork_child(demo, error);
    if (pid == 0)
        be_rank(demo, tree, rank, ends[1]);
    close(ends[1]);
    bool started = pid > 0 && (read(ends[0], &demo->ports[rank], sizeof(int)) == sizeof(int) ||
                               fail(error, "a training process did not start"));
    close(ends[0]);
    return started;
}

static bool start_job(Demo *demo, GError **error)
{
    g_auto(Tree) tree = {0};
    bool started = tree_open(&tree, demo->hosts, error);
    for (int rank = 0; started && rank < demo->hosts; rank++)
        started = start_rank(demo, &tree, rank, error);
    return started;
}

/* Runs podprof with `argv`, appending what it prints to `log` unless that is NULL. */
static bool start_command(Demo *demo, const char *const *argv, const char *log, GError **error)
{
    pid_t pid = fork_child(demo, error);
    if (pid != 0)
        return pid > 0;
    if (!log || (freopen(log, "a", stderr) && freopen(log, "a", stdout)))
        execv("/proc/self/exe", (char **)argv);
    _exit(NOT_STARTED);
}

static bool start_daemons(Demo *demo, GError **error)
{
    int reserved = tcp_reserve_port(error); /* open until we exit */
    if (reserved < 0)
        return false;
    demo->endpoint = g_strdup_printf("127.0.0.1:%d", tcp_port(reserved));

    g_autofree char *log = g_build_filename(demo->out, "daemons.log", NULL);
    const char *collector[] = {"podprof",  "collector",    "--logdir", demo->out,
                               "--listen", demo->endpoint, NULL};
    bool started =
        file_write_bytes(log, "", 0, error) && start_command(demo, collector, log, error);
    for (int rank = 0; started && rank < demo->hosts; rank++) {
        g_autofree char *name = host_name(rank);
        g_autofree char *target = g_strdup_printf("127.0.0.1:%d", demo->ports[rank]);
        g_autofree char *spool = g_build_filename(demo->scratch, name, NULL);
        const char *worker[] = {"podprof", "worker", "--collector", demo->endpoint, "--target",
                                target,    "--name", name,          "--job",        "demo",
                                "--spool", spool,    NULL};
        started = start_command(demo, worker, log, error);
    }
    return started;
}

/* Waits for the capture, which is the last child, and hands it the signals that we get. */
static ExitCode await_capture(Demo *demo, const sigset_t *signals, GError **error)
{
    pid_t capture = VEC_LAST(&demo->children), ended;
    int status;
    while ((ended = waitpid(-1, &status, WNOHANG)) == 0) {
        int received = sigwaitinfo(signals, NULL);
        if (received == SIGINT) {
            kill(capture, SIGINT);
        } else if (received == SIGTERM || received == SIGHUP) {
            fail(error, "the demo was stopped");
            return EXIT_FAILED;
        }
    }
    VEC_EACH(child, &demo->children)
        if (*child == ended)
            *child = 0;
    if (ended == capture && WIFEXITED(status) && WEXITSTATUS(status) != NOT_STARTED)
        return WEXITSTATUS(status);
    fail(error, "one of the demo's processes ended early; see %s/daemons.log", demo->out);
    return EXIT_FAILED;
}

static ExitCode run_pod(Demo *demo, const sigset_t *signals, GError **error)
{
    g_autofree char *slow = host_name(slow_rank(demo));
    log_info("training on %d local \"hosts\", with a slow input pipeline on %s", demo->hosts, slow);
    if (!start_job(demo, error) || !start_daemons(demo, error))
        return EXIT_FAILED;
    g_autofree char *expect = g_strdup_printf("%d", demo->hosts);
    g_autofree char *duration =
        g_strdup_printf("%dms", MAX(WINDOW_MS, FEWEST_STEPS * input_delay_us(demo) / 1000));
    const char *capture[] = {"podprof",      "capture",  "--collector",
                             demo->endpoint, "--expect", expect,
                             "--duration",   duration,   NULL};
    return start_command(demo, capture, NULL, error) ? await_capture(demo, signals, error)
                                                     : EXIT_FAILED;
}

static void clean_up(Demo *demo)
{
    VEC_EACH(child, &demo->children)
        if (*child)
            kill(*child, SIGKILL);
    /* As the subreaper we also wait for the daemons' children, which die with them. */
    while (wait(NULL) > 0)
        continue;
    file_remove_tree(demo->scratch);
    VEC_FREE(&demo->children);
    g_free(demo->scratch);
    g_free(demo->endpoint);
    g_free(demo->ports);
}

/* The user's own collector, keys and targets have no part in the demo. */
static void forget_site(void)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "PODPROF_"))
            g_unsetenv(*name);
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_autofree char *out = NULL;
    Demo demo = {.hosts = 4};
    const GOptionEntry options[] = {
        {"hosts", 0, 0, G_OPTION_ARG_INT, &demo.hosts, "From 2 to 64 (default 4)", "N"},
        {"out", 0, 0, G_OPTION_ARG_FILENAME, &out, "The log directory (default podprof-demo)",
         "DIR"},
        {NULL},
    };
    if (!command_parse(self, options, &argc, &argv, error))
        return EXIT_USAGE;
    if (argc > 1)
        return command_misused(error, "unexpected argument '%s'", argv[1]);
    if (demo.hosts < MIN_HOSTS || demo.hosts > MAX_HOSTS)
        return command_misused(error, "--hosts must be from %d to %d", MIN_HOSTS, MAX_HOSTS);
    demo.out = out ? out : "podprof-demo";
    if (!file_make_directory(demo.out, error) ||
        !(demo.scratch = g_dir_make_tmp("podprof-demo-XXXXXX", error)))
        return EXIT_FAILED;

    sigset_t signals;
    sigemptyset(&signals);
    for (const int *each = (const int[]){SIGCHLD, SIGINT, SIGTERM, SIGHUP, 0}; *each; each++)
        sigaddset(&signals, *each);
    sigprocmask(SIG_BLOCK, &signals, &demo.original_mask);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    forget_site();
    demo.ports = g_new(int, demo.hosts);
    ExitCode code = run_pod(&demo, &signals, error);
    clean_up(&demo);
    return code;
}

const Command demo_command = {
    .name = "demo",
    .arguments = "[--hosts N] [--out DIR]",
    .summary = "Profile a small training job on this machine and find its slow host",
    .details = "Starts a data-parallel job, a worker for each of its processes and a collector, "
               "then runs\n`podprof capture`. One process has a slow input pipeline.",
    .example = "podprof demo --hosts 8 --out /tmp/demo",
    .run = run,
};
