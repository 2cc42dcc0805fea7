#include "cli/run/wrapper.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/daemon_process.h"
#include "cli/run/daemons.h"
#include "cli/run/environment.h"
#include "cli/run/signals.h"
#include "common/log.h"
#include "net/clock.h"
#include "proto/beats.h"
#include "proto/mailbox.h"
#include "worker/services/watch/options.h"

#define TENDING_INTERVAL (250 * MILLISECOND)
#define DRAIN_POLL (10 * MILLISECOND)
#define SAY_DRAIN_AFTER (5 * SECOND)
/* A shorter command may well have been no training. */
#define LONG_JOB (30 * SECOND)

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

typedef struct {
    pid_t job; /* 0 once it has ended */
    int status;
    sigset_t all;
    Daemons daemons;
    SignalRelay relay;
} Wrapper;

void wrapper_exec(char *const *command)
{
    execvp(command[0], command);
    int cause = errno;
    log_error("cannot run %s: %s", command[0], g_strerror(cause));
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static pid_t start_job(Wrapper *wrapper, char *const *command)
{
    sigset_t inherited;
    sigfillset(&wrapper->all);
    sigprocmask(SIG_BLOCK, &wrapper->all, &inherited);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), pid = fork();
    if (pid > 0)
        return pid;
    if (pid < 0)
        log_warning("cannot fork: %s; the job goes on without a profiler", g_strerror(errno));
    else
        environment_prepare(&wrapper->daemons.plan->dir);
    /* A launcher that kills its child means the job. */
    if (!pid && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
        raise(SIGKILL);
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &inherited, NULL);
    wrapper_exec(command);
}

/* As proto/beats.h describes it. */
static void note_exit(const JobDir *dir, pid_t pid, int status)
{
    g_autofree char *link = g_strdup_printf("%s/" BEATS_FOLDER "/%d.exit", dir->path, pid);
    g_autofree char *text =
        g_strdup_printf("%d", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
    G_GNUC_UNUSED int result = symlink(text, link);
}

/* As a container's first process, it gets all orphans too. */
static void reap(Wrapper *wrapper)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (WIFSTOPPED(status)) {
            /* The shell waits for this process to stop after Ctrl-Z. */
            if (pid == wrapper->job && WSTOPSIG(status) != SIGSTOP)
                signal_take_default(WSTOPSIG(status));
        } else if (pid == wrapper->job) {
            note_exit(&wrapper->daemons.plan->dir, pid, status);
            wrapper->job = 0;
            wrapper->status = status;
        } else if (pid == wrapper->relay.bystander) {
            wrapper->relay.bystander = 0;
        } else {
            daemons_note_exit(&wrapper->daemons, pid, status);
        }
    }
}

/* 0 if none came, or only news of a child. */
static int next_signal(Wrapper *wrapper, int64_t timeout_ns)
{
    siginfo_t info;
    int number = sigtimedwait(&wrapper->all, &info,
                              &(struct timespec){timeout_ns / SECOND, timeout_ns % SECOND});
    reap(wrapper);
    /* A warning to a closed pipe raises SIGPIPE in our own name. */
    return number < 0 || number == SIGCHLD || info.si_pid == getpid() ? 0 : number;
}

static void follow_job(Wrapper *wrapper)
{
    const char *job_dir = wrapper->daemons.plan->dir.path;
    mailbox_open(job_dir);
    for (int64_t next_tending = 0; wrapper->job;) {
        if (clock_now().steady >= next_tending) {
            daemons_tend(&wrapper->daemons);
            mailbox_print(job_dir, stderr);
            next_tending = clock_now().steady + TENDING_INTERVAL;
        }
        int number = next_signal(wrapper, TENDING_INTERVAL);
        if (number && wrapper->job)
            relay_pass_on(&wrapper->relay, number, wrapper->job);
    }
    mailbox_close(job_dir, stderr);
}

static void await_daemons(Wrapper *wrapper)
{
    int64_t began = clock_now().steady, waited = 0;
    bool has_spoken = false;
    while (waited < RUN_DRAIN_S * SECOND && daemons_are_finishing(&wrapper->daemons)) {
        /* The first may be the very one that ended the job. */
        if (next_signal(wrapper, DRAIN_POLL) == SIGINT && waited > SECOND / 2)
            break;
        waited = clock_now().steady - began;
        if (waited > SAY_DRAIN_AFTER && !has_spoken)
            log_info("the job has ended; delivering traces, for at most %d s", RUN_DRAIN_S);
        has_spoken = waited > SAY_DRAIN_AFTER;
    }
    daemons_abandon(&wrapper->daemons);
}

static void say_what_never_happened(const RunPlan *plan, int64_t length_ns)
{
    const JobDir *dir = &plan->dir;
    bool was_to_capture = plan->settings.has_timed_capture;
    if (job_dir_holder(dir, LOCK_RUNNING) || !job_dir_mark(dir, MARK_TROUBLE))
        return;
    if (!job_dir_has_mark(dir, MARK_RANK_SEEN) && (was_to_capture || length_ns > LONG_JOB))
        log_warning("no process on %s was seen to import JAX, TensorFlow or PyTorch; Python must "
                    "inherit PYTHONPATH, and run without -E, -I and -S",
                    plan->host);
    else if (was_to_capture && !job_dir_has_mark(dir, MARK_TIMED_CAPTURE) &&
             plan->place != HEAD_IS_ELSEWHERE)
        log_warning("there was no capture: the job ended before --capture-after had passed, which "
                    "counts from its first step");
}

void wrapper_run(RunPlan *plan, char *const *command)
{
    Wrapper wrapper = {.daemons = {plan}};
    int64_t began = clock_now().steady;
    wrapper.job = start_job(&wrapper, command);
    relay_start(&wrapper.relay);
    follow_job(&wrapper);
    relay_stop(&wrapper.relay);
    job_dir_leave(&plan->dir);
    await_daemons(&wrapper);
    if (WIFEXITED(wrapper.status) && !WEXITSTATUS(wrapper.status))
        say_what_never_happened(plan, clock_now().steady - began);
    job_dir_close(&plan->dir);
    if (WIFEXITED(wrapper.status))
        _exit(WEXITSTATUS(wrapper.status));
    signal_take_default(WTERMSIG(wrapper.status));
    /* A container's first process cannot signal itself. */
    _exit(EXIT_SIGNAL_BASE + WTERMSIG(wrapper.status));
}
