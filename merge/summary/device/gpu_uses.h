/* A GPU runs the same few kernels over and over. Its events are sorted once into uses, which are
 * alike in name, op and launch shape, and the analyses then decode one event of each. */
#pragma once

#include "merge/trace/steps/group.h"

typedef struct {
    const Event *example;
    uint64_t launches, time_ps, min_ps;
    /* Of the launches that took any time, each rounded down to nanoseconds. */
    uint64_t timed_launches, total_ns, min_ns, max_ns;
    bool eager;
} GpuUse;

typedef struct {
    VEC(GpuUse) all; /* in order of first appearance */
    /* For each of the plane's events, from `first_event` on. Unset on derived lines. */
    uint32_t *of_event;
    uint32_t first_event;
    Span active;
} GpuUses;

GpuUses gpu_uses_find(const Trace *trace, const Plane *plane);
void gpu_uses_clear(GpuUses *uses);

static inline uint32_t gpu_use_of(const GpuUses *uses, const Trace *trace, const Event *event)
{
    return uses->of_event[event - trace->events - uses->first_event];
}
