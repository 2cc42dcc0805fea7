/* Where a job's workers meet its collector, and with which keys. These calls may block, on the home
 * directory or on a name, so only the daemons make them. Texts belong to `arena`. */
#pragma once

#include "cli/run/plan.h"

/* Sets the key file or directory, made on first use; or NULL where the link needs none. */
bool meeting_find_keys(const RunPlan *plan, Arena *arena, const char **path, GError **error);

/* For a plan whose place is not HEAD_IS_ELSEWHERE. */
bool meeting_is_here(const RunPlan *plan);
/* The endpoint to listen on. It tells the other hosts, if the launcher does not. */
const char *meeting_open(const RunPlan *plan, Arena *arena, GError **error);
void meeting_close(const RunPlan *plan);

/* The endpoint to connect to. */
const char *meeting_find(const RunPlan *plan, Arena *arena, GError **error);
