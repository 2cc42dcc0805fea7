/* What `podprof run` is to do: its options, joined with what the launcher says. */
#pragma once

#include "cli/run/job_dir.h"
#include "cli/run/launch.h"

typedef struct {
    const char *job, *host, *node, *hosts;
    const char *logdir;
    const char *collector; /* a standing one; else NULL, and the job has its own */
    bool is_alone;         /* the job has no other `run`, and so its collector needs no port */
    const char *head;      /* NULL if the first host tells the others, through the home directory */
    HeadPlace place;
    int port;
    const char *key_path;    /* may be NULL */
    const char *spool;       /* may be NULL */
    const char *http_listen; /* may be NULL */
    const char *on_incident; /* may be NULL */
    WatchSettings settings;
    JobDir dir;
} RunPlan;
