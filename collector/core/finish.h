/* Finishing a run: its merges, the state that follows from them and from its traces, and the
 * --on-complete hook. A trace that arrives late makes all three happen again. */
#pragma once

#include "collector/core/run.h"

/* All zeros but the first two is a run that this process has not merged. */
typedef struct {
    Run *run;
    void *ticket; /* for CollectorIo.merge and run_hook */
    bool merging, hook_running;
    bool counted;       /* among the captures that have ended */
    Arena *arena;       /* of `merged` */
    MergeResult merged; /* its answer is NULL until there has been a merge */
} Finish;

void finish_clear(Finish *finish);

/* Merges and saves when that is due, and sets the run's state. */
void finish_advance(Finish *finish, int64_t now);
/* Starts the hook when that is due. False once nothing is left to do, and the run can be freed. */
bool finish_keep(Finish *finish, int64_t now);

/* Whether a merge, a save or a commit is under way. */
bool finish_is_writing(const Finish *finish);

void finish_merged(Finish *finish, const MergeResult *result);
void finish_hook_ended(Finish *finish);
