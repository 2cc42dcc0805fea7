/* A raw trace laid out for a timeline: each line's events in rows, in none of which they overlap.
 * Times are picoseconds from the trace's origin. Not thread-safe. */
#pragma once

#include "merge/tools/timeline/slices.h"
#include "proto/podprof/view.pb-c.h"

#define PS_IN_MS 1e9

/* Its events are in the order of time. */
typedef struct {
    uint32_t count;
    uint32_t *events; /* into Trace.events */
    int64_t *busy_ps; /* for each, and one more: the total length of those before it */
} Row;

typedef struct {
    const Plane *plane;
    const Line *line;
    VEC(Row) rows;
    uint32_t left_out; /* events for which no row was free */
} RowTrack;

typedef struct {
    Trace *trace;
    VEC(RowTrack) tracks; /* the lines that have events */
    uint16_t *event_rows; /* by event; ROW_NONE for one that is left out */
    OpOrigins origins;
} Tracks;

enum { ROW_NONE = UINT16_MAX };

Tracks *tracks_open(const char *path, GError **error);
void tracks_free(Tracks *tracks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracks, tracks_free)

/* About how much memory it takes, its mapped file included. */
size_t tracks_size_bytes(const Tracks *tracks);

/* The results are in `arena`, and borrow from the trace. */
Podprof__TrackList *tracks_describe(const Tracks *tracks, Arena *arena);
/* NULL if no row has that event. */
Podprof__EventDetail *tracks_describe_event(Tracks *tracks, uint32_t id, Arena *arena);
