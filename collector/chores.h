/* The slow parts of CollectorIo: verifying files, listing runs, the merge and the hook. */
#pragma once

#include "collector/store.h"

typedef struct Chores Chores;

/* Hands each result to the collector, then activates `wake`. It borrows all of these. `hook` is a
 * shell command, or NULL. */
Chores *chores_new(Loop *loop, Collector *collector, LoopEvent *wake, const Store *store,
                   int64_t child_memory_bytes, const char *hook);
/* Finishes the commits, and kills the children. */
void chores_free(Chores *chores);

void chores_commit(Chores *chores, Upload upload, const FileFacts *facts, void *ticket);
void chores_merge(Chores *chores, const char *run, void *ticket);
void chores_run_hook(Chores *chores, const Manifest *manifest, void *ticket);
void chores_list_runs(Chores *chores, PeerId peer, const Podprof__Request *request);
