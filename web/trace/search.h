/* Finds events by a part of their name, in either case. */
#pragma once

#include "web/trace/tracks.h"

/* Events are in the order of their starts, and then of their ids. */
typedef struct {
    int64_t start_ps;
    int64_t id; /* -1 comes before any event with that start */
} EventPlace;

/* The match next after `from`, or next before it, going round at the ends. It is in `arena`. */
Podprof__SearchResult *search_events(Tracks *tracks, const char *text, EventPlace from,
                                     bool backwards, Arena *arena);
