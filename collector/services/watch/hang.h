/* Notices that a job's steps have stopped, and explains it from a round of stacks. */
#pragma once

#include "collector/services/watch/job.h"

void hang_note_step(WatchedJob *job, double step_ms);
void hang_advance(WatchedJob *job, Instant now);
/* For how long there has been no step, and at least half of the ranks have done nothing. */
int64_t hang_silence_ns(const WatchedJob *job, Instant now);
