/* What XLA's opcodes and op names mean, whichever framework built the program. */
#pragma once

#include <stdint.h>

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

/* From a TPU op's hlo_category and its instruction's name. */
bool xla_tpu_op_is_collective(const char *category, const char *name);
/* For an asynchronous op's end, like all-gather-done.3, the name of its start. Else NULL. */
char *xla_start_of_done(Arena *arena, const char *name);
/* A TPU core waits in this event for the others to begin the same program. */
bool xla_event_is_core_barrier(const char *name);

/* A recorder whose buffer is full says so in an event, or in a warning or error. */
bool xla_event_marks_drop(const char *name);
bool xla_notes_report_drop(char *const *notes, size_t count);

/* As nccl-tests counts them: the whole buffer, and what each link carries of it. */
typedef struct {
    double bytes, bus_bytes;
} XlaTraffic;

XlaTraffic xla_collective_traffic(const char *opcode, double operand_bytes, uint32_t group_size);

/* The step of PjitFunction(step); any other name is kept. */
char *xla_called_function(Arena *arena, const char *call);
/* Whether a call like PjitFunction(step) launches a module like jit_step. */
bool xla_call_runs_module(const char *call, const char *module);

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

/* An op's scope without what the framework added: "jit(step)/transpose(jvp(mlp))/dot_general" gives
 * "mlp/dot_general". */
char *xla_user_scope(Arena *arena, const char *scope);
