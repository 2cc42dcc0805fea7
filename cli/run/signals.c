#include "cli/run/signals.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PATIENCE_MS = 50 };

static G_GNUC_NORETURN void stand_by(int reports, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Whoever signals podprof by name means the job. */
    prctl(PR_SET_NAME, "bystander");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    sigset_t all;
    sigfillset(&all);
    while (getppid() == parent) {
        int number = sigwaitinfo(&all, NULL);
        G_GNUC_UNUSED ssize_t written = number > 0 ? write(reports, &number, sizeof number) : 0;
    }
    _exit(0);
}

void relay_start(SignalRelay *relay)
{
    int ends[2] = {-1, -1};
    pid_t parent = getpid();
    *relay = (SignalRelay){pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 ? fork() : -1, ends[0]};
    if (!relay->bystander)
        stand_by(ends[1], parent);
    close(ends[1]);
    sigemptyset(&relay->seen);
}

static bool bystander_has_seen(SignalRelay *relay, int number)
{
    int reported;
    while (!sigismember(&relay->seen, number) &&
           poll(&(struct pollfd){relay->reports, POLLIN}, 1, PATIENCE_MS) > 0 &&
           read(relay->reports, &reported, sizeof reported) == sizeof reported)
        sigaddset(&relay->seen, reported);
    bool has_seen = sigismember(&relay->seen, number);
    sigdelset(&relay->seen, number);
    return has_seen;
}

void relay_pass_on(SignalRelay *relay, int number, pid_t job)
{
    if (!bystander_has_seen(relay, number) || getpgid(job) != getpgrp())
        kill(job, number);
}

void relay_stop(SignalRelay *relay)
{
    if (relay->bystander > 0)
        kill(relay->bystander, SIGKILL);
    close(relay->reports);
}

void signal_take_default(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    bool stops = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    if (!stops)
        prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}
