/* The life of a job's worker or collector, in a process that `podprof run` has forked. */
#pragma once

#include "cli/run/plan.h"

/* All daemons have ended this long after the job. */
enum { RUN_DRAIN_S = 60 };

/* Marks in the job's directory. */
#define MARK_TROUBLE "trouble"
const char *daemon_given_up_mark(JobLock daemon);

/* The path of its log, which it touches each second for as long as it is able to work. */
char *daemon_log_path(const RunPlan *plan, JobLock daemon);

/* `role` is LOCK_WORKER or LOCK_COLLECTOR. Returns at once if another process is that one. */
void daemon_process_run(const RunPlan *plan, JobLock role);
