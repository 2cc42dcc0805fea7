/* A compiled XLA program, read from an HloProto.
 *
 * Like XLA, the reader insists that operands come before their users and computations before their
 * callers. So a module has no cycles, and one pass in file order sees every input first. */
#pragma once

#include <jansson.h>

#include "common/index.h"
#include "merge/hlo/shape.h"

#define HOW_TO_RECORD_HLO                                                                          \
    "Run the step under XLA (jax.jit, or tf.function with jit_compile=True), and capture with "    \
    "--option enable_hlo_proto=true; plain PyTorch has no HLO"

enum { HLO_MAX_CALL_DEPTH = 128, HLO_MAX_NAME = 2048, HLO_FIELD_WORDS = 2 };

/* Most of a module is the bodies of fusions, which only costs and listings need. Without them,
 * each is a computation with a name, no instructions and no root. */
typedef enum { HLO_WHOLE, HLO_WITHOUT_FUSED_BODIES } HloDepth;

typedef struct HloInstruction HloInstruction;
typedef struct HloComputation HloComputation;

typedef struct {
    HloInstruction **at;
    size_t count;
} HloInstructions;

typedef struct {
    HloComputation **at;
    size_t count;
} HloComputations;

struct HloInstruction {
    const char *name, *opcode;
    const HloShape *shape;
    HloInstructions operands, control_predecessors;
    HloComputations callees;
    HloComputation *computation;
    size_t position; /* in computation->instructions */
    size_t serial;   /* in module->instructions */
    Wire bytes;      /* the HloInstructionProto, for fields that few opcodes have */
    Wire metadata;   /* OpMetadata */
    uint64_t present[HLO_FIELD_WORDS]; /* a bit for each field number in `bytes` */
};

struct HloComputation {
    const char *name;
    HloInstructions instructions;
    Ints schedule; /* positions in running order; empty if the module gives none */
    const HloInstruction *root;
    const HloInstruction *fusion; /* the fusion whose body this is, or NULL */
    size_t position;              /* in module->computations */
    int call_depth;
};

typedef struct {
    Wire *at;
    size_t count;
} Wires;

typedef struct {
    const char *name; /* without the program id */
    HloComputations computations;
    HloInstructions instructions;
    const HloComputation *entry;
    Wire buffer_assignment; /* empty if there is none */

    Arena *arena; /* holds the module, and what functions of it return */
    HloDepth depth;
    Index by_id, by_name; /* a name is known by its hash of 128 bits */
    Wires payloads, file_names, file_locations, stack_frames;
    /* By serial. cost.c and op_facts.c fill these on first use. */
    struct HloCost *costs;
    struct HloOpFacts **described;
} HloModule;

/* The module borrows `bytes`. */
HloModule *hlo_module_read(Wire bytes, HloDepth depth, GError **error);
void hlo_module_free(HloModule *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HloModule, hlo_module_free)

/* NULL if there is none. A leading % is ignored. */
const HloInstruction *hlo_find(const HloModule *module, const char *name);
const HloInstruction *hlo_find_id(const HloModule *module, int64_t id);

static inline bool hlo_is(const HloInstruction *instruction, const char *opcode)
{
    return strcmp(instruction->opcode, opcode) == 0;
}

/* Whether the instruction has a field that schema.h names. */
static inline bool hlo_has_field(const HloInstruction *instruction, uint32_t number)
{
    return instruction->present[number / 64] >> number % 64 & 1;
}

/* The body of a fusion; NULL for other instructions. */
const HloComputation *hlo_fused_body(const HloInstruction *instruction);

/* Settings for the compiler's back end: usually JSON. */
Wire hlo_backend_config(const HloModule *module, const HloInstruction *instruction);
/* The same, parsed; NULL unless it is JSON. The caller owns the result. */
json_t *hlo_backend_settings(const HloModule *module, const HloInstruction *instruction);
/* An integer among the settings, which may be quoted; 0 for anything else. */
int64_t hlo_setting_int(const json_t *value);

/* Where in the user's program an instruction comes from. Texts are empty if unknown. */
typedef struct {
    const char *file;
    int line;
    const char *stack; /* FILE:LINE:COLUMN lines, innermost first */
} HloSource;

HloSource hlo_source(Arena *arena, const HloModule *module, const HloInstruction *instruction);
