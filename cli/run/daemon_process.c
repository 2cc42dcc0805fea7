#include "cli/run/daemon_process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/meeting.h"
#include "collector/daemon/daemon.h"
#include "collector/gateway/http.h"
#include "common/file.h"
#include "common/log.h"
#include "net/tcp.h"
#include "worker/daemon/daemon.h"
#include "worker/targets/list.h"

#define GIB (INT64_C(1) << 30)
#define COLLECTOR_DRAIN (12 * SECOND)
#define WORKER_DRAIN (RUN_DRAIN_S * SECOND - COLLECTOR_DRAIN - 3 * SECOND)

enum { START_GRACE_MS = 500, MOST_LOG_BYTES = 4 << 20 };

typedef struct {
    const RunPlan *plan;
    JobLock role;
    FILE *job_log;
    gint has_started;
} Daemon;

static const char *name_of(JobLock daemon)
{
    return daemon == LOCK_WORKER ? "worker" : "collector";
}

const char *daemon_given_up_mark(JobLock daemon)
{
    return daemon == LOCK_WORKER ? "no-worker" : "no-collector";
}

char *daemon_log_path(const RunPlan *plan, JobLock daemon)
{
    return g_strdup_printf("%s/%s.log", plan->dir.path, name_of(daemon));
}

/* The job's terminal, pipes and launcher's sockets must close when the job closes them. */
static void leave_job(Daemon *daemon)
{
    g_autofree char *name = g_strconcat("podprof-", name_of(daemon->role), NULL);
    g_autofree char *log_path = daemon_log_path(daemon->plan, daemon->role);
    prctl(PR_SET_NAME, name);
    setsid();
    g_autoptr(GPtrArray) descriptors = file_list("/proc/self/fd", LIST_ALL);
    for (size_t i = 0; i < descriptors->len; i++) {
        int fd = (int)g_ascii_strtoll(descriptors->pdata[i], NULL, 10);
        if (fd > STDERR_FILENO && fd != daemon->plan->dir.locks)
            close(fd);
    }
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    daemon->job_log = fdopen(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO), "w");
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    dup2(log >= 0 ? log : nothing, STDERR_FILENO);
    /* Slurm sends its warning of a time limit to every process of a step. */
    static const int ignored[] = {SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void *stop_after_job(void *context)
{
    Daemon *daemon = context;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    job_dir_await(&daemon->plan->dir, LOCK_AWAITED);
    if (daemon->role == LOCK_COLLECTOR)
        job_dir_await(&daemon->plan->dir, LOCK_WORKER);
    /* So that even a short job hears of what is wrong with the set-up. */
    for (int waited = 0; waited < START_GRACE_MS && !g_atomic_int_get(&daemon->has_started);
         waited++)
        g_usleep(MILLISECOND / MICROSECOND);
    kill(getpid(), SIGTERM);
    return NULL;
}

static void touch_log(EVENT_ARGUMENTS, G_GNUC_UNUSED void *context)
{
    if (lseek(STDERR_FILENO, 0, SEEK_END) <= MOST_LOG_BYTES || ftruncate(STDERR_FILENO, 0) != 0)
        futimens(STDERR_FILENO, NULL);
}

static void warn_once(const Daemon *daemon, const char *why)
{
    const RunPlan *plan = daemon->plan;
    if (job_dir_mark(&plan->dir, MARK_TROUBLE))
        log_line_to(daemon->job_log, "warning: ", "%s; the job goes on without a profiler%s", why,
                    daemon->role == LOCK_WORKER ? " on this host" : "");
}

static void on_trouble(const char *why, bool is_key, void *context)
{
    const Daemon *daemon = context;
    g_autofree char *advised =
        g_strconcat(why,
                    daemon->plan->collector ? ""
                    : is_key ? " (hosts that share no home directory need one " SECRET_VARIABLE ")"
                             : " (--head HOST:PORT chooses another place for it)",
                    NULL);
    warn_once(daemon, advised);
}

static bool run_worker(Daemon *daemon, Loop *loop, Arena *arena, GError **error)
{
    const RunPlan *plan = daemon->plan;
    const char *key_path;
    g_autofree Keys *keys = NULL;
    if (!meeting_find_keys(plan, arena, &key_path, error) ||
        (key_path && !(keys = keys_load(key_path, KEY_ROLE_WORKER, error))))
        return false;
    const WatchOptions watch = {plan->dir.path, plan->settings, plan->on_incident, daemon->job_log};
    WorkerOptions options = {
        .config = {plan->host, plan->job, plan->node, plan->hosts, .spool_limit_bytes = 10 * GIB},
        .collector = meeting_find(plan, arena, error),
        .keys = keys,
        .spool = plan->spool,
        .child_memory_bytes = 8 * GIB,
        .drain_timeout_ns = WORKER_DRAIN,
        .services = {.watch = &watch},
        .in_trouble = on_trouble,
        .context = daemon,
    };
    const char *targets[] = {arena_join(arena, "ranks:", plan->dir.path, ""), NULL};
    if (!options.collector || !target_list_parse(arena, targets, &options.config, error))
        return false;
    g_autoptr(WorkerDaemon) worker = worker_daemon_new(loop, &options, error);
    Podprof__RunningJob running = PODPROF__RUNNING_JOB__INIT;
    running.format = WATCH_FORMAT;
    running.job = (char *)plan->job;
    running.collector = (char *)options.collector;
    running.key = (char *)(key_path ?: "");
    if (!worker || !job_dir_publish(&plan->dir, &running, error))
        return false;
    job_dir_sweep(&plan->dir);
    g_atomic_int_set(&daemon->has_started, true);
    bool is_sound = worker_daemon_run(worker, error);
    size_t owed = worker_daemon_traces_owed(worker);
    if (owed)
        log_line_to(daemon->job_log, "warning: ",
                    "%zu of %s's traces did not reach the collector in time; any that was recorded "
                    "is in %s",
                    owed, plan->host, worker_daemon_spool(worker));
    return is_sound;
}

static bool run_collector(Daemon *daemon, Loop *loop, Arena *arena, GError **error)
{
    const RunPlan *plan = daemon->plan;
    const char *key_path;
    g_autofree Keys *keys = NULL;
    if (!meeting_find_keys(plan, arena, &key_path, error) ||
        (key_path && !(keys = keys_load(key_path, KEY_ROLE_COLLECTOR, error))))
        return false;
    const CollectorOptions options = {
        .logdir = plan->logdir,
        .listen = meeting_open(plan, arena, error),
        .keys = keys,
        .host_timeout_ns = 10 * SECOND,
        .forget_after_ns = 3600 * SECOND,
        .child_memory_bytes = 16 * GIB,
        .drain_timeout_ns = COLLECTOR_DRAIN,
    };
    g_autoptr(CollectorDaemon) collector =
        options.listen ? collector_daemon_new(loop, &options, error) : NULL;
    if (!collector)
        return false;
    g_autoptr(GError) problem = NULL;
    int http_port = plan->http_listen ? tcp_listen(plan->http_listen, true, &problem) : -1;
    g_autoptr(HttpServer) http = http_port < 0 ? NULL : http_server_new(loop, http_port, collector);
    if (problem)
        log_line_to(daemon->job_log, "warning: ", "there are no metrics: %s", problem->message);
    g_atomic_int_set(&daemon->has_started, true);
    collector_daemon_run(collector);
    meeting_close(plan);
    return true;
}

void daemon_process_run(const RunPlan *plan, JobLock role)
{
    /* The thread that waits for the job's end outlives this call. */
    static Daemon daemon;
    daemon = (Daemon){plan, role};
    if (!job_dir_try_lock(&plan->dir, role))
        return;
    leave_job(&daemon);
    touch_log(-1, 0, NULL);
    g_thread_unref(g_thread_new("job-end", stop_after_job, &daemon));
    if (role == LOCK_COLLECTOR && !meeting_is_here(plan)) {
        job_dir_mark(&plan->dir, daemon_given_up_mark(role));
        return;
    }
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Loop) loop = loop_new();
    g_autoptr(LoopEvent) heartbeat = event_new(loop, -1, EV_PERSIST, touch_log, NULL);
    event_add(heartbeat, &(struct timeval){.tv_sec = 1});
    g_autoptr(GError) error = NULL;
    if (!(role == LOCK_WORKER ? run_worker : run_collector)(&daemon, loop, arena, &error)) {
        job_dir_mark(&plan->dir, daemon_given_up_mark(role));
        warn_once(&daemon, error->message);
    }
}
