/* Each collective op's calls, summed for each set of cores that finish it together. */
#pragma once

#include "merge/verdict/graph/graph.h"

typedef struct {
    const char *module, *op;
    const Podprof__CollectiveOp *facts; /* NULL without HLO */
    uint32_t *lanes, lane_count;        /* rising */
    uint32_t calls;
    /* Means for one call. The transfer is the time that the last core to arrive spends in it. */
    double transfer_ns, wait_ns;
    double usual_transfer_ns; /* the median */
    uint32_t last_lane, times_last;
    bool is_message; /* between two ranks */
} Transfer;

typedef struct {
    Transfer *at; /* those of one op are neighbours, and share the pointer `op` */
    size_t count;
} Transfers;

/* The result is in `arena`. */
Transfers transfers_measure(const Graph *graph, Arena *arena);
