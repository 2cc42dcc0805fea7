/* What a module says about an op that a trace only names. */
#pragma once

#include "merge/hlo/module.h"

/* Texts belong to the module, and are empty if unknown. */
typedef struct HloOpFacts {
    const char *category;          /* "loop fusion", "all-reduce" */
    const char *provenance;        /* the framework's op, as NAME:TYPE */
    const char *deduplicated_name; /* common to ops that were compiled to the same code */
    const char *expression;
    /* For one execution on a GPU, as in HloCost; all 0 unless cost_known. */
    bool cost_known;
    double flops, bf16_flops, bytes_read, bytes_written;
} HloOpFacts;

HloOpFacts hlo_op_facts(HloModule *module, const HloInstruction *instruction, bool with_cost);
