/* A verdict in a few words, for the list of runs. */
#pragma once

#include "common/arena.h"
#include "proto/podprof/verdict.pb-c.h"

/* Like "straggler node03 and 2 more, 41%". It is in `arena`. */
char *headline_of_verdict(Arena *arena, const Podprof__Verdict *verdict);
