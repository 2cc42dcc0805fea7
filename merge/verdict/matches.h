#pragma once

#include "merge/pod/pod.h"
#include "proto/podprof/verdict.pb-c.h"

/* How collectives were matched, with the launches whose waits differed most. In `arena`. */
Podprof__Collectives *matches_describe(const Pod *pod, Arena *arena);
