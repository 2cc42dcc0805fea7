/* Passes signals on to the job, once. The job shares this process's group, so that the terminal is
 * its own. A signal for the whole group, or for every process of a Slurm step, therefore reaches it
 * without us, and many programs take a second one as an order to stop at once. The sender cannot be
 * asked, so a bystander process in the group tells which signals it got too. */
#pragma once

#include <signal.h>

typedef struct {
    pid_t bystander;
    int reports; /* a pipe of signal numbers */
    sigset_t seen;
} SignalRelay;

/* All signals must be blocked. */
void relay_start(SignalRelay *relay);
void relay_pass_on(SignalRelay *relay, int number, pid_t job);
void relay_stop(SignalRelay *relay);

/* Lets the signal's default action happen to this process, without a core file. */
void signal_take_default(int number);
