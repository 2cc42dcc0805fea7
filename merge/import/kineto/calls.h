/* PyTorch spells one collective in several ways. These are the names that all ranks agree on. */
#pragma once

#include "merge/import/kineto/recording.h"

/* Its strings are constants, or belong to the recording. */
typedef struct {
    const char *name;       /* like "all_reduce float[1024]" */
    const char *opcode;     /* XLA's word for it, like "all-reduce"; "send-recv" for both at once */
    const char *group;      /* like "mesh_dp 2", or "" */
    const char *group_kind; /* what groups that do the same work have in common, or "" */
    int64_t operand_bytes, group_size; /* 0 if they are not known */
} CallFacts;

/* False if the event is no part of a collective, a send or a receive. */
bool describe_call(const Recording *recording, const RecordedEvent *event, CallFacts *facts);
