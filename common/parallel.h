#pragma once

#include <stddef.h>

/* The cores that this process may run on, which a job scheduler may have narrowed. */
unsigned parallel_cores(void);

typedef void ParallelJob(void *context, size_t index);

/* Calls `job` for each index below `count`, starting them in order, on up to `threads` threads of
 * which the caller's is one. Returns when all have ended. */
void parallel_for(size_t count, unsigned threads, ParallelJob *job, void *context);

/* The same, and after each job it calls `finish`: in order, one at a time, on any of the threads.
 * At most `ahead` jobs have started and are not finished. */
void parallel_for_ordered(size_t count, unsigned threads, size_t ahead, ParallelJob *job,
                          ParallelJob *finish, void *context);
