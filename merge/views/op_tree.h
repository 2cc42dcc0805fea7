/* The op profile down to single ops. It needs only the pod model, so the report can show it. */
#pragma once

#include "merge/pod/pod.h"
#include "proto/upstream/op_profile.pb-c.h"

typedef Xprof__OpProfile__Node OpNode;
typedef Xprof__OpProfile__Metrics OpNodeMetrics;

/* Gives a figure of OpNodeMetrics a value, and so makes it present:
 * OP_FIGURE_SET(metrics, raw_time, RAW_TIME, 5e9); */
#define OP_FIGURE_SET(metrics, figure, FIGURE, value)                                              \
    ((metrics)->figure##_state_case = XPROF__OP_PROFILE__METRICS__##FIGURE##_STATE_##FIGURE,       \
     (metrics)->figure = (value))

/* The devices' ops, or without devices the XLA ops that ran on the hosts. All four trees are
 * there; their roots have no children if the pod has no such ops. Children come longest first.
 * The result is in `arena` and borrows from the pod. */
Xprof__OpProfile__Profile *op_tree_build(const Pod *pod, Arena *arena);

/* The table that the tree is made from. */
const OpTable *op_tree_table(const Pod *pod);
