#include "merge/verdict/grounds.h"

const Remedy *grounds_remedy(const Grounds *grounds, const Podprof__Finding *finding)
{
    VEC_EACH(remedy, &grounds->remedies) {
        if (remedy->finding == finding)
            return remedy;
    }
    return NULL;
}

float *grounds_new_cuts(const Grounds *grounds)
{
    return arena_array(grounds->arena, float, grounds->graph->segments.count + 1);
}

const float *grounds_copy_cuts(const Grounds *grounds, const float *cuts_ns)
{
    return arena_copy(grounds->arena, cuts_ns, grounds->graph->segments.count * sizeof *cuts_ns);
}

void grounds_clear(Grounds *grounds)
{
    g_clear_pointer(&grounds->graph, graph_free);
    g_clear_pointer(&grounds->arena, arena_free);
    VEC_FREE(&grounds->remedies);
}
