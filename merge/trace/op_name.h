/* What an event's name, or a tf_op stat, says about the framework op behind it. */
#pragma once

#include "common/arena.h"

typedef enum {
    OP_NONE, /* not an op */
    OP_TENSORFLOW,
    OP_JAX,
    OP_DATASET,
    OP_COPY_TO_DEVICE,
    OP_COPY_TO_HOST,
    OP_COPY_ON_DEVICE,
    OP_COPY_ON_HOST,
} OpKind;

typedef struct {
    OpKind kind;
    char *name, *type; /* for OP_NONE, the whole text and "" */
} OpName;

/* The result borrows from `text` and `arena`. */
OpName op_name_parse(Arena *arena, char *text);
