/* The directory that all of one job's processes on a host share, which only its user can enter:
 * the agent, the ranks' beats, the daemons' logs, and a file whose locks say who is alive. It lies
 * in $PODPROF_TMPDIR/podprof-UID, or else in /tmp/podprof-UID, and goes when the job does. */
#pragma once

#include <sys/types.h>

#include "proto/watch.h"

#define AGENT_FOLDER "agent"

/* Bytes of the lock file. A process's locks end with it, and its children do not inherit them. */
typedef enum {
    LOCK_DOOR,    /* held for a moment by one who joins, or removes the directory */
    LOCK_RUNNING, /* shared by each `podprof run` while its command runs */
    LOCK_AWAITED, /* likewise; the daemons take it to wait, which must not look like a `run` */
    LOCK_WORKER,
    LOCK_COLLECTOR,
} JobLock;

typedef struct {
    char *path;
    int locks;
} JobDir;

/* Makes or joins it, and holds LOCK_RUNNING. `host` is the worker's name. */
bool job_dir_join(JobDir *dir, const char *job, const char *host, GError **error);
/* Says that this process's command has ended. */
void job_dir_leave(const JobDir *dir);
/* Removes it unless some process still needs it, and frees `dir`'s contents. */
void job_dir_close(JobDir *dir);
/* Removes those of the user's other jobs that were killed. */
void job_dir_sweep(const JobDir *dir);

bool job_dir_try_lock(const JobDir *dir, JobLock lock);
/* Returns once no other process holds it. */
void job_dir_await(const JobDir *dir, JobLock lock);
/* Another process that holds it, or 0. -1 if its id cannot be seen from here. */
pid_t job_dir_holder(const JobDir *dir, JobLock lock);

/* A mark is an empty directory. False if it was there, or the job's directory is gone. */
bool job_dir_mark(const JobDir *dir, const char *name);
bool job_dir_has_mark(const JobDir *dir, const char *name);

/* Tells commands on this host where the job's collector is. */
bool job_dir_publish(const JobDir *dir, const Podprof__RunningJob *job, GError **error);
/* The jobs that this user runs on this host, in `arena`. The caller owns the array. */
GPtrArray *job_dir_list_running(Arena *arena);
