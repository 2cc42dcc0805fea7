/* The captures that watching starts: the one of --capture-after, and those of slowdowns. */
#pragma once

#include "collector/services/watch/job.h"

void captures_advance_timed(WatchedJob *job, Instant now);
/* False if the reply is not this job's. */
bool captures_take_reply(WatchedJob *job, const Podprof__Reply *reply, Instant now);

/* NULL if it has begun; else why there may be none. */
const char *captures_begin_automatic(WatchedJob *job, CaptureDone *done, Instant now);
/* Removes the oldest runs of incidents, beyond their limits. */
void captures_limit_disk(WatchedJob *job);
