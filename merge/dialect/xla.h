/* What XLA's opcodes and op names mean, whichever framework built the program. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"

typedef enum {
    XLA_COMPUTE,
    XLA_COLLECTIVE,
    XLA_FROM_HOST,
    XLA_TO_HOST,
    XLA_BETWEEN_DEVICES,
} XlaWork;

/* Also takes a TPU's category or an instruction's default name, as both begin with the opcode. */
bool xla_is_collective(const char *opcode);

/* Whether the instruction stands for many others, which a GPU launches as one graph. */
bool xla_is_command_buffer(const char *name);

/* `category` is an op's hlo_category on a TPU. */
XlaWork xla_category_work(const char *category);
/* A send to the host or a receive from it, as opposed to the infeed and outfeed queues. */
bool xla_category_is_host_transfer(const char *category);
/* Whether the instruction with this HLO text waits for a send to the host to end. */
bool xla_text_awaits_host_transfer(const char *text);

/* XLA may record an op's name without its type. model/dense/MatMul_1 is then a MatMul. */
char *xla_type_from_name(Arena *arena, const char *name, size_t size);
