/* What `podprof run` gives the worker for watching its job. */
#pragma once

#include <stdio.h>

#include "proto/watch.h"

/* The worker leaves these empty files in the job's directory, for `run` to look for at the end. */
#define MARK_RANK_SEEN "rank-seen"
#define MARK_TIMED_CAPTURE "timed-capture"

typedef struct {
    const char *job_dir;
    WatchSettings settings;
    const char *on_incident; /* may be NULL */
    FILE *job_log;
} WatchOptions;
