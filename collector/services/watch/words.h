/* Phrases that the texts of incidents share. Results belong to `arena`. */
#pragma once

#include "proto/watch.h"

/* "a", "a and b", or "a, b, c and 5 more". */
char *words_for_names(Arena *arena, char *const *names, size_t count);
/* "850 ms", "12 s" or "3.5 min". */
char *words_for_time(Arena *arena, double ms);
/* Like "14:03:59", in the collector's time zone. */
char *words_for_moment(Arena *arena, int64_t wall_ns);
/* Like "load (data.py:7)". */
char *words_for_line(Arena *arena, const LineShare *line);
/* Like "was ended by signal 9 (Killed)". */
char *words_for_end(Arena *arena, const Podprof__RankEnd *end);
