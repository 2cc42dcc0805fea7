/* The ops that a TPU core ran, timed by its own clock. */
#pragma once

#include "merge/trace/group.h"

typedef struct {
    Event *event;
    Span span;
    int64_t self_ps;
} TpuOp;

typedef VEC(TpuOp) TpuOps;

/* In order of start. The caller frees the array. */
TpuOps tpu_ops_list(const Trace *trace, const Plane *plane);
