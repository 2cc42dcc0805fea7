#include "cli/run/daemons.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/daemon_process.h"
#include "common/log.h"

enum { MOST_STARTS = 20, FROZEN_AFTER_S = 5 };

/* The collector comes first, so that the worker's first try finds it. */
static const JobLock kinds[DAEMON_KINDS] = {LOCK_COLLECTOR, LOCK_WORKER};

static bool is_wanted(const RunPlan *plan, JobLock kind)
{
    return (kind == LOCK_WORKER || (!plan->collector && plan->place != HEAD_IS_ELSEWHERE)) &&
           !job_dir_holder(&plan->dir, kind) &&
           !job_dir_has_mark(&plan->dir, daemon_given_up_mark(kind));
}

void daemons_tend(Daemons *daemons)
{
    for (size_t i = 0; i < DAEMON_KINDS; i++) {
        if (daemons->children[i] || daemons->starts[i] >= MOST_STARTS ||
            !is_wanted(daemons->plan, kinds[i]))
            continue;
        daemons->starts[i]++;
        pid_t pid = fork();
        if (!pid) {
            daemon_process_run(daemons->plan, kinds[i]);
            _exit(0);
        }
        daemons->children[i] = MAX(pid, 0);
    }
}

void daemons_note_exit(Daemons *daemons, pid_t pid, int status)
{
    for (size_t i = 0; i < DAEMON_KINDS; i++) {
        if (daemons->children[i] != pid)
            continue;
        daemons->children[i] = 0;
        if (WIFSIGNALED(status) && WTERMSIG(status) != SIGTERM &&
            job_dir_mark(&daemons->plan->dir, "restarted"))
            log_warning("its %s was ended by a signal (%s); the job goes on, and gets a new one",
                        kinds[i] == LOCK_WORKER ? "worker" : "collector",
                        g_strsignal(WTERMSIG(status)));
    }
}

static bool is_frozen(const RunPlan *plan, JobLock kind)
{
    g_autofree char *log = daemon_log_path(plan, kind);
    struct stat status;
    return stat(log, &status) == 0 && time(NULL) - status.st_mtime > FROZEN_AFTER_S;
}

bool daemons_are_finishing(const Daemons *daemons)
{
    const RunPlan *plan = daemons->plan;
    bool any = false;
    for (size_t i = 0; i < DAEMON_KINDS; i++) {
        bool is_running = job_dir_holder(&plan->dir, kinds[i]);
        if (is_running && is_frozen(plan, kinds[i]))
            return false;
        any |= is_running || daemons->children[i];
    }
    return any && !job_dir_holder(&plan->dir, LOCK_RUNNING);
}

void daemons_abandon(const Daemons *daemons)
{
    const JobDir *dir = &daemons->plan->dir;
    bool any = false;
    for (size_t i = 0; i < DAEMON_KINDS && !job_dir_holder(dir, LOCK_RUNNING); i++) {
        pid_t pid = job_dir_holder(dir, kinds[i]);
        any |= pid > 0 && kill(pid, SIGKILL) == 0;
    }
    if (any)
        log_warning("leaving before its worker or collector has finished, so a capture or an "
                    "incident may be incomplete");
}
