/* The memory that a rank shares with its host's worker. python/agent/podprof_agent/beats.py writes
 * the same layout. Times are CLOCK_MONOTONIC nanoseconds.
 *
 * In the job's directory, ranks/PID is a link to it. The rank holds a POSIX lock on it for as long
 * as it lives. ranks/PID.socket takes requests, and the link ranks/PID.exit, which the parent
 * makes, reads as the exit code, or as minus the signal. */
#pragma once

#include <stdint.h>

#define BEATS_MAGIC INT64_C(0x3174616562646f70) /* "podbeat1"; the digit is the version */
#define BEATS_FOLDER "ranks"
/* Names the job's directory to the job. */
#define JOB_DIR_VARIABLE "PODPROF_JOB_DIR"

enum { BEAT_COUNT = 1024, BEATS_MAX_ANCESTORS = 14, BEATS_TEXT_BYTES = 512 };

/* What the process has done so far that makes it a rank. */
typedef enum { ROLE_LAUNCHER, ROLE_IMPORTED, ROLE_STEPPING, ROLE_JOINED } ProcessRole;
typedef enum { FRAMEWORK_NATIVE, FRAMEWORK_TENSORFLOW, FRAMEWORK_JAX, FRAMEWORK_PYTORCH } Framework;
typedef enum { ENDING_NONE, ENDING_EXITING, ENDING_RAISED, ENDING_INTERRUPTED } Ending;

typedef struct {
    int64_t magic; /* written last */
    int64_t pid, role, framework;
    int64_t rank, world_size; /* the size is 0 until the framework has said it */
    int64_t thread_id;        /* of the thread that steps */
    int64_t port;             /* of a profiler that listens all the time, or 0 */
    int64_t capture_may_crash;
    int64_t started_at;
    int64_t active_at;       /* the last launch, step, batch or result */
    int64_t activity;        /* a RankState.Activity */
    int64_t compiling_since; /* or 0 */
    int64_t steps;           /* step N is in beats[N % BEAT_COUNT] before this passes N */
    int64_t first_comparable_step;
    int64_t ending, ended_at;
    int64_t ancestors[BEATS_MAX_ANCESTORS]; /* the parent first */
    char raised_where[BEATS_TEXT_BYTES], raised_text[BEATS_TEXT_BYTES];
} BeatsHeader;

/* One step, with totals since the process began. */
typedef struct {
    int64_t at, cpu_ns, input_ns, results_ns, compile_ns, gc_ns;
} Beat;

typedef struct {
    BeatsHeader header;
    Beat beats[BEAT_COUNT];
} Beats;
