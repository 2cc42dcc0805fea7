/* The two output formats of trace_viewer. Both write each event as it comes. */
#pragma once

#include <stdio.h>

#include "merge/trace/stats.h"

/* Everything in it is borrowed for the call. Times are on the pod's clock, and not negative. */
typedef struct {
    uint32_t process, track;
    const char *name;
    int64_t start_ps, end_ps;
    const Stat *args;
    size_t arg_count;
} TimelineSlice;

typedef struct {
    uint32_t id;
    char *name;
} Track;

typedef struct {
    uint32_t id;
    char *name;
    VEC(Track) tracks; /* in the order to show them */
} Process;

typedef struct {
    void (*begin)(FILE *stream);
    void (*slice)(FILE *stream, const TimelineSlice *slice);
    void (*process)(FILE *stream, const Process *process); /* after its slices */
    void (*end)(FILE *stream, uint64_t slice_count, int64_t origin_ns);
} TimelineFormat;

extern const TimelineFormat timeline_json, timeline_protobuf;
