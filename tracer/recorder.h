/* The tracer's per-thread buffers. Start, stop and clear are for one controlling thread. */
#pragma once

#include <stdint.h>

#include "common/error.h"
#include "common/vec.h"
#include "tracer/tracer.h"

/* Times count from the start of the capture. Strings belong to the log. */
typedef struct {
    const char *name;
    int64_t start_ns, end_ns; /* the end is 0 while the span is open */
    uint32_t last_stat;       /* a position in `stats` plus one, or 0 */
} RecordedSpan;

typedef enum { RECORDED_INT, RECORDED_DOUBLE, RECORDED_TEXT } RecordedType;

typedef struct {
    const char *key;
    RecordedType type;
    uint32_t previous; /* as RecordedSpan.last_stat */
    union {
        int64_t integer;
        double real;
        const char *text;
    };
} RecordedStat;

enum { THREAD_NAME_SIZE = 16 };

typedef struct {
    int64_t thread_id;
    char thread_name[THREAD_NAME_SIZE];
    VEC(RecordedSpan) spans; /* by start */
    VEC(RecordedStat) stats;
    GHashTable *strings;
} ThreadLog;

typedef struct {
    int64_t start_ns, stop_ns; /* Unix time */
    VEC(ThreadLog) threads;
    uint64_t dropped; /* for want of room */
} Recording;

/* Read on every begin and end. It has a page of its own, which a forked child sees as zeros, so
 * that the child never waits for a lock that was held at the fork. */
typedef struct {
    _Atomic uint32_t capture; /* 0 between captures */
    _Atomic int level;
} RecorderSwitch;

typedef struct Recorder Recorder;

/* A capture holds at most about `budget_bytes`. */
Recorder *recorder_new(int64_t budget_bytes, GError **error);
void recorder_free(Recorder *recorder);
const RecorderSwitch *recorder_switch(const Recorder *recorder);

void recorder_start(Recorder *recorder, int level);
Recording recorder_stop(Recorder *recorder);
void recording_clear(Recording *recording);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recording, recording_clear)

/* Yields a span without a thread if it is not recorded. The other two need one that has a thread.
 */
PodprofSpan recorder_begin(Recorder *recorder, const char *name);
void recorder_annotate(PodprofSpan span, RecordedStat stat);
void recorder_end(PodprofSpan span);
