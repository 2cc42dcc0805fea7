/* Keeps a job's daemons running on this host. They belong to the job and not to one `podprof run`:
 * any may start them, they end after the last, and the last waits for them. */
#pragma once

#include "cli/run/plan.h"

enum { DAEMON_KINDS = 2 };

/* All zeros but the plan is the start. */
typedef struct {
    const RunPlan *plan;
    pid_t children[DAEMON_KINDS]; /* that this process has started and not yet reaped */
    unsigned starts[DAEMON_KINDS];
} Daemons;

/* Starts those that are missing. Call it now and then. */
void daemons_tend(Daemons *daemons);
/* For each child that has been reaped. */
void daemons_note_exit(Daemons *daemons, pid_t pid, int status);

/* After job_dir_leave(): whether this process should go on waiting for them. */
bool daemons_are_finishing(const Daemons *daemons);
/* Ends any that are left, unless another `run` needs them. */
void daemons_abandon(const Daemons *daemons);
