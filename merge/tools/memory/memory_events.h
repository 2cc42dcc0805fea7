/* A trace's allocator events. They stay in the file until a snapshot is asked for. */
#pragma once

#include "merge/pod/pod.h"
#include "merge/trace/trace.h"
#include "proto/upstream/memory_profile.pb-c.h"

typedef struct MemoryEvent {
    const Plane *plane;
    const Event *event;
    bool allocates;
    int64_t bytes_in_use; /* after it */
    uint64_t address;
    /* What ended an allocation, or what a release freed; NULL if that is outside the window. */
    const struct MemoryEvent *partner;
} MemoryEvent;

typedef struct {
    char *name;
    const Pod *pod;
    const PodTrace *source;
    const Trace *trace;
    int64_t lifetime_peak_bytes;
    VEC(MemoryEvent) events; /* by time, never empty */
} Allocator;

/* The caller's array of Allocator, by name. It borrows from all three arguments. */
GPtrArray *memory_allocators(const Pod *pod, const PodTrace *source, const Trace *trace);

/* Entirely in `arena`. */
Xprof__MemoryProfileSnapshot *memory_snapshot(Arena *arena, const Allocator *allocator,
                                              const MemoryEvent *event);
