/* The compiler's plan for a module's memory. Sizes are bytes. */
#pragma once

#include "merge/hlo/module.h"

typedef struct HloAllocation HloAllocation;

/* Holds one value, or one member of a tuple. */
typedef struct {
    int64_t id, size, unpadded_size;
    const HloInstruction *instruction; /* NULL, like `shape`, in a body that was not read */
    Ints shape_index;
    const HloShape *shape;
    const HloAllocation *allocation; /* NULL if it is assigned to none */
} HloBuffer;

/* A block of memory, which buffers share. */
struct HloAllocation {
    int64_t index, size, space;
    bool is_parameter, is_output, is_constant, is_thread_local, is_tuple;
    const HloBuffer **buffers;
    size_t buffer_count;
};

/* Whether it is held for the whole run of the program. */
static inline bool hlo_allocation_is_permanent(const HloAllocation *allocation)
{
    return allocation->is_parameter || allocation->is_output || allocation->is_constant ||
           allocation->is_thread_local;
}

typedef enum { HLO_HEAP_ALLOCATE, HLO_HEAP_FREE, HLO_HEAP_SHARE } HloHeapAction;

typedef struct {
    HloHeapAction action;
    const HloBuffer *buffer;
    const HloBuffer *shared; /* for HLO_HEAP_SHARE, the buffer whose memory is taken over */
    const char *instruction_name;
} HloHeapEvent;

/* How temporary buffers come and go, in program order. */
typedef struct {
    HloHeapEvent *events;
    size_t event_count;
} HloHeapTrace;

typedef struct {
    HloBuffer *buffers;
    HloAllocation *allocations;
    HloHeapTrace *traces;
    size_t buffer_count, allocation_count, trace_count;
} HloAssignment;

/* The result lives as long as the module. Fails if the module has no assignment. */
bool hlo_assignment_read(const HloModule *module, HloAssignment *assignment, GError **error);
