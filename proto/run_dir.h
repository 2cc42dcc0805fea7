/* The layout of a run on disk. Returned paths are the caller's to g_free(). */
#pragma once

#include "proto/message.h"
#include "proto/podprof/manifest.pb-c.h"

enum { MANIFEST_FORMAT = 1 };

#define TRACE_SUFFIX ".xplane.pb"
#define SUMMARY_SUFFIX ".summary"
/* How the paths of the directory of runs, and of a run's summaries, end. */
#define RUN_PARENT_SUFFIX "/plugins/profile"
#define RUN_SUMMARIES_SUFFIX "/podprof/summaries"

/* LOGDIR/plugins/profile, which holds one directory per run. */
char *run_dir_parent(const char *logdir);
/* RUN/podprof, which holds the manifest, the summaries and the merge's results. */
char *run_dir_results(const char *run_dir);
char *run_dir_manifest(const char *run_dir);
char *run_dir_trace(const char *run_dir, const char *trace_name,
                    Podprof__TraceRecord__Format format);
char *run_dir_summary(const char *run_dir, const char *trace_name);

/* Refuses a format newer than this program's. */
Podprof__Manifest *manifest_load(Arena *arena, const char *run_dir, GError **error);
bool manifest_save(const Podprof__Manifest *manifest, const char *run_dir, GError **error);
