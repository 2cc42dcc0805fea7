/* The spools that this host's workers of earlier jobs left behind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `own` is ROOT/JOB/NAME. Discards traces from each ROOT/OTHER_JOB/NAME that no worker holds, until
 * all of NAME's spools together fit in `limit_bytes`. The oldest go first. A trace that a collector
 * has asked for goes last, and only once it has waited for a day. Each is logged. False if what has
 * to stay in other jobs' spools does not fit.
 *
 * Spools of other names are left alone: on a shared disk they are those of other hosts. It blocks,
 * and may run on any thread. */
bool old_spools_trim(const char *own, int64_t limit_bytes);
