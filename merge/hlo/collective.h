/* What a module says about a collective. */
#pragma once

#include "merge/hlo/module.h"

typedef struct {
    const char *opcode;   /* NULL if the instruction is no collective */
    double operand_bytes; /* on each core */
    uint32_t group_size;  /* 0 if all cores form one group, or the module does not say */
} HloCollective;

/* Any stage of an asynchronous collective stands for the whole. */
HloCollective hlo_collective(const HloInstruction *op);
