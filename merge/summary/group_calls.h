/* Collectives that a process group runs, outside any compiled program. The group takes the place
 * of the program: its calls in one step are one launch. */
#pragma once

#include "merge/summary/collectives.h"

/* For an event with STAT_COLLECTIVE_CALL. Sets no times and no step. */
CollectiveCall group_call_name(Collectives *found, const Plane *plane, const Event *event);
/* Adds the calls that the host's own threads ran, each for as long as the loop waited for it. */
void group_calls_add_of_host(Collectives *found);
/* Sets `ends_apart` in the core's launches, once the calls are totalled. */
void group_calls_judge_launches(const Trace *trace, const CoreSource *core);
