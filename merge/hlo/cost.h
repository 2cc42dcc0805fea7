/* The work that one execution of an instruction does on a GPU, worked out from its shapes. GPU
 * traces record none of this. The rules are those of XLA's GPU cost model. */
#pragma once

#include "merge/hlo/module.h"

typedef struct HloCost {
    bool known; /* false for library calls and opcodes that the model does not cover */
    double flops;
    double
        bf16_flops; /* work on 8 and 4 bits counted at a half and a quarter, for use with peaks */
    double bytes_read, bytes_written;
} HloCost;

/* The first call costs the whole module, which must have been read as HLO_WHOLE. */
const HloCost *hlo_cost(HloModule *module, const HloInstruction *instruction);

/* Library calls return their scratch space too, and some ops have several like results. */
static inline const HloShape *hlo_first_result(const HloInstruction *instruction)
{
    return instruction->shape->member_count ? instruction->shape->members[0] : instruction->shape;
}

bool hlo_is_elementwise(const HloInstruction *instruction);

/* Of an instruction that is no fusion or call; negative if unknown. `callee_flops` is for one
 * call of the computation that it applies. */
double hlo_flops(const HloModule *module, const HloInstruction *instruction, double callee_flops);
