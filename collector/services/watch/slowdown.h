/* Follows a slowing of the steps to an incident. A round of stacks comes first, since it costs the
 * job nothing; if the steps are still slow after it, a capture follows. */
#pragma once

#include "collector/services/watch/job.h"

void slowdown_clear(SlowdownState *state);

/* Forgets the past if the host's first rank has been restarted, or counts its steps anew. */
void slowdown_note_first_rank(WatchedJob *job, const WatchedHost *host, Instant now);
void slowdown_note_step(WatchedJob *job, double step_ms, int64_t ended_ns, Instant now);
void slowdown_advance(WatchedJob *job, Instant now);
