/* The slow parts of CollectorIo: saving, verifying files, listing runs, the merge and the hook. */
#pragma once

#include "collector/core/collector.h"
#include "collector/store/store.h"
#include "net/loop.h"

typedef struct Tasks Tasks;

/* Hands each result to the collector, then activates `wake`. It borrows all of these. `hook` is a
 * shell command, or NULL. */
Tasks *tasks_new(Loop *loop, Collector *collector, LoopEvent *wake, const Store *store,
                 int64_t child_memory_bytes, const char *hook);
/* Finishes the saves and commits, and kills the children. */
void tasks_free(Tasks *tasks);

void tasks_save(Tasks *tasks, const Manifest *manifest, void *ticket);
void tasks_work_aside(Tasks *tasks, void (*work)(void *job), void *job, void *ticket);
void tasks_commit(Tasks *tasks, Upload upload, const FileFacts *facts, void *ticket);
void tasks_merge(Tasks *tasks, const char *run, void *ticket);
void tasks_run_hook(Tasks *tasks, const Manifest *manifest, void *ticket);
void tasks_list_runs(Tasks *tasks, Requester requester, const char *job);
