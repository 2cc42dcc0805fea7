/* Short names for the messages of watching, and its files: LOGDIR/podprof/jobs/JOB/ holds a job's
 * history.json and incidents.json. */
#pragma once

#include "proto/message.h"
#include "proto/podprof/watch.pb-c.h"

#define WATCH_SERVICE "watch"
#define WATCH_JOBS_FOLDER "jobs"

enum { WATCH_FORMAT = 1 };

typedef Podprof__Digest Digest;
typedef Podprof__Incident Incident;
typedef Podprof__LineShare LineShare;
typedef Podprof__RankStacks RankStacks;
typedef Podprof__RankState RankState;
typedef Podprof__StackGroup StackGroup;
typedef Podprof__WatchSettings WatchSettings;

#define INCIDENT_KIND(name) PODPROF__INCIDENT__KIND__##name
#define RANK_END(name) PODPROF__RANK_END__KIND__##name
#define RANK_ACTIVITY(name) PODPROF__RANK_STATE__ACTIVITY__##name

/* "slowdown", "hang" or "death". */
const char *incident_kind_name(Podprof__Incident__Kind kind);

/* The length of a window that holds so many whole steps; for 0, about ten, or at least three if
 * ten would pass a minute. */
double watch_window_ms(double step_ms, unsigned steps);

/* `job_dir` is LOGDIR/podprof/jobs/JOB. A file that is not there reads as empty, and one of a newer
 * format is refused. */
Podprof__History *history_load(Arena *arena, const char *job_dir, GError **error);
Podprof__IncidentList *incidents_load(Arena *arena, const char *job_dir, GError **error);
bool history_save(const Podprof__History *history, const char *job_dir, GError **error);
bool incidents_save(const Podprof__IncidentList *incidents, const char *job_dir, GError **error);

/* Those of `job`, or of all jobs for "", oldest first. `jobs_dir` is LOGDIR/podprof/jobs. Files
 * that cannot be read are left out, and `error` names the first. Never NULL. */
Podprof__IncidentList *incidents_load_all(Arena *arena, const char *jobs_dir, const char *job,
                                          GError **error);
