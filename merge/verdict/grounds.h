/* What a verdict rests on, for those who draw it. It is large, so free it soon. */
#pragma once

#include "merge/verdict/budget.h"
#include "merge/verdict/verdict.h"

/* The cuts, by segment, whose replay priced a finding. They include `earlier_cuts_ns`, which mend
 * the stragglers that were priced before it. */
typedef struct {
    const Podprof__Finding *finding;
    const float *cuts_ns, *earlier_cuts_ns;
} Remedy;

typedef struct {
    Arena *arena; /* holds the cuts */
    Graph *graph;
    Stall stall;
    VEC(Remedy) remedies;
} Grounds;

/* Like verdict_reach(). `grounds` starts as zeros, and borrows from the pod and from `arena`. */
Verdict verdict_reach_with_grounds(const Pod *pod, double min_effect, Arena *arena,
                                   Grounds *grounds);

/* NULL for a finding that no replay priced. */
const Remedy *grounds_remedy(const Grounds *grounds, const Podprof__Finding *finding);
/* Zeros, one for each segment, which last as long as the grounds. */
float *grounds_new_cuts(const Grounds *grounds);
const float *grounds_copy_cuts(const Grounds *grounds, const float *cuts_ns);

void grounds_clear(Grounds *grounds);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grounds, grounds_clear)
