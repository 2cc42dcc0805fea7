/* Whether the job stopped stepping before the recording ended, and who stopped first. */
#pragma once

#include "merge/verdict/graph/graph.h"

typedef struct {
    double silence_ns; /* the shortest among the silent traces; 0 if there is none */
    double share;      /* of that trace's window */
    /* By trace. None stopped first if the traces do not show who did. */
    bool *is_silent, *stopped_first;
} Stall;

Stall stall_find(const Graph *graph, Arena *arena);

static inline int64_t recording_end_ns(const Graph *graph, uint32_t trace)
{
    return graph->pod->traces.at[trace].shift_ps / PS_PER_NS + graph->traces[trace].ledger->end_ns;
}
