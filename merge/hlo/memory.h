/* A module's use of one memory space over its run, replayed from the compiler's plan. Sizes are
 * bytes, and a position is the number of a heap event. */
#pragma once

#include "merge/hlo/buffers.h"

/* HBM on an accelerator; main memory on a CPU. */
enum { HLO_MAIN_MEMORY = 0 };

typedef struct {
    int64_t padded, unpadded;
} HloUsage;

/* A stretch of the run in which a temporary buffer takes memory. */
typedef struct {
    const HloBuffer *buffer;
    size_t start, end; /* the events that take and release it; end is event_count if none does */
} HloLifetime;

typedef struct {
    HloAssignment assignment;
    HloHeapTrace trace; /* the one replayed; empty if the program has no temporaries */
    HloUsage *curve;    /* before each event, and after the last; with the permanent allocations */
    HloUsage peak;
    size_t peak_position; /* the first event that reaches the peak */
    HloLifetime *lifetimes;
    size_t lifetime_count;
    int64_t unreplayed; /* the size of temporary allocations that the trace does not cover */
} HloMemory;

/* The result lives as long as the module. */
bool hlo_memory_replay(const HloModule *module, int64_t space, HloMemory *memory, GError **error);

/* The peak in main memory. Fails if the module has no buffer assignment, or a damaged one. */
bool hlo_memory_peak(const HloModule *module, int64_t *bytes, GError **error);

/* The largest buffer of a permanent allocation in that space, which stands for it; else NULL.
 * Thread-local allocations do not count: they live in registers or on a stack. */
const HloBuffer *hlo_permanent_buffer(const HloAllocation *allocation, int64_t space);
