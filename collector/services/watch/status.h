/* What operators ask about a job: its state for `top`, and its stacks. */
#pragma once

#include "collector/services/watch/job.h"

/* The length of its present steps, pauses and compiles aside; 0 if that is not known. */
double status_step_ms(const WatchedJob *job);

/* It belongs to `arena`, and points into the job. */
Podprof__JobStatus *status_of(const WatchedJob *job, Arena *arena, Instant now);

/* Stacks that were read after the steady time `asked_at`. NULL until there are such. */
Podprof__PodStacks *status_ask_stacks(WatchedJob *job, int64_t asked_at);
void status_advance(WatchedJob *job, Instant now);
