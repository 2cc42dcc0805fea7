/* Part of a module's data flow as a Graphviz graph. */
#pragma once

#include <stdio.h>

#include "merge/hlo/module.h"

/* More than this is unreadable, and slow to lay out. What is left out is counted. */
enum { HLO_DOT_MAX_NODES = 150 };

typedef struct {
    double self_ps; /* over all devices */
    uint64_t occurrences;
} HloTiming;

typedef struct {
    const char *title;
    const HloInstruction *center;
    size_t width;             /* how many edges away from the center to go */
    const HloTiming *timings; /* by HloInstruction.serial; zero where nothing was measured */
} HloGraph;

/* If the center is a fusion, its body is drawn too. */
void hlo_write_dot(FILE *stream, const HloModule *module, const HloGraph *graph);
