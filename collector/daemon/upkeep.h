/* Work on the log directory as a whole, off the loop: taking up the runs that an earlier process
 * left unfinished, and removing old ones. */
#pragma once

#include "collector/core/collector.h"
#include "collector/store/store.h"
#include "net/loop.h"

/* 0 is no limit. */
typedef struct {
    int64_t age_ns, total_bytes;
} Retention;

typedef struct Upkeep Upkeep;

/* Activates `wake` after it has called the collector. It borrows all of these. */
Upkeep *upkeep_new(Loop *loop, Collector *collector, LoopEvent *wake, const Store *store,
                   Retention retention);
void upkeep_free(Upkeep *upkeep);

/* Brings the next look at the limits forward. */
void upkeep_soon(Upkeep *upkeep);
void upkeep_empty_trash(Upkeep *upkeep);
