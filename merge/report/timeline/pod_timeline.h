/* The pod on one timeline, from its ledgers alone. */
#pragma once

#include "merge/verdict/grounds.h"
#include "proto/podprof/pod_timeline.pb-c.h"

typedef Podprof__PodTimeline PodTimeline;

/* NULL if no core did anything. The result lives in `arena`, and outlasts the grounds. */
PodTimeline *pod_timeline_build(const Grounds *grounds, const Podprof__Verdict *verdict,
                                Arena *arena);
