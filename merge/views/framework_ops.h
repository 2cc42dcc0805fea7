/* The pod's op tables by framework op: all the kernels and HLO instructions of one op in one row.
 */
#pragma once

#include "merge/pod/pod.h"

typedef struct {
    char *name, *type;
    char *program, *scope; /* empty outside XLA */
    uint64_t occurrences, time_ps, self_time_ps, upstream_wait_ps, bytes_accessed;
    double flops, model_flops;
    bool is_eager, is_idle;
    uint64_t kernel_ns, tensor_core_ns;
    bool tensor_core_eligible;
    Shares shares;
} FrameworkOp;

/* By falling self time, then by name. It borrows from the pod and the arena. */
typedef VEC(FrameworkOp) FrameworkOps;

FrameworkOps framework_ops_on_devices(const Pod *pod, Arena *arena);
FrameworkOps framework_ops_on_hosts(const Pod *pod, Arena *arena);

/* An XLA op's named scope, like jit(net)/encoder/dot_general; else empty. */
char *op_scope(const PodOp *op, Arena *arena);

void framework_ops_clear(FrameworkOps *ops);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FrameworkOps, framework_ops_clear)
