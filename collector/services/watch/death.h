/* Finds the rank that died first, among those that followed it. */
#pragma once

#include "collector/services/watch/job.h"

void death_take_digest(WatchedJob *job, const WatchedHost *host, Instant now);
void death_advance(WatchedJob *job, Instant now);
