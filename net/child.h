/* A child process that yields to the training job: low priority, first in line for the OOM killer,
 * capped in memory and time, and ended when its parent ends. */
#pragma once

#include <stdbool.h>

#include "net/loop.h"

/* This program, even if its file has been replaced since it started. */
#define THIS_PROGRAM "/proc/self/exe"

typedef struct {
    const char *program;
    const char *const *argv;
    char **environment;   /* NULL for the parent's */
    int64_t memory_bytes; /* 0 for no cap */
    int64_t timeout_ns;
    const char *output_path; /* takes stdout; if NULL, the result has its last 4 MiB */
    bool keeps_priority;     /* for light work that must be on time */
} ChildRequest;

/* Valid during the callback. */
typedef struct {
    int exit_code; /* -1 if it did not exit by itself */
    const char *output;
    const char *problem; /* how it ended, and the last that it wrote to stderr */
} ChildResult;

typedef struct Child Child;
typedef void ChildDone(const ChildResult *result, void *context);

/* Ends with one callback from the loop, after which the Child is gone. */
Child *child_start(Loop *loop, const ChildRequest *request, ChildDone *done, void *context);

/* Kills and frees it, with no callback. Accepts NULL. */
void child_cancel(Child *child);
