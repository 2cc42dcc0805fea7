/* The ops that a TPU core ran, timed by its own clock. */
#pragma once

#include "merge/trace/steps/group.h"

typedef struct {
    Event *event;
    Span span;
    int64_t self_ps;
} TpuOp;

typedef VEC(TpuOp) TpuOps;

/* An event's span by the TPU's own clock where the trace gives that, else as recorded. */
Span event_device_span(const Trace *trace, const Plane *plane, const Event *event);

/* In order of start. The caller frees the array. */
TpuOps tpu_ops_list(const Trace *trace, const Plane *plane);
