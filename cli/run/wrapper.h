/* The job's parent: it starts the command, tends the daemons beside it, and ends as it ended. */
#pragma once

#include "cli/run/plan.h"

/* The plan's directory has been joined, and is closed here. */
G_GNUC_NORETURN void wrapper_run(RunPlan *plan, char *const *command);

/* Replaces this process. If that fails, it exits as a shell would. */
G_GNUC_NORETURN void wrapper_exec(char *const *command);
