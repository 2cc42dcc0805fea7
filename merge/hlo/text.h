/* HLO as text, in XLA's notation. It is meant for reading: rare attributes are left out. */
#pragma once

#include <stdio.h>

#include "merge/hlo/module.h"

typedef enum {
    HLO_TEXT_SHORT,      /* bare names */
    HLO_TEXT_LONG,       /* with signatures, source metadata and back end settings */
    HLO_TEXT_EXPRESSION, /* an instruction out of context: with operand shapes, and cut if long */
} HloTextStyle;

/* Control characters are escaped. */
void hlo_write_module(FILE *stream, const HloModule *module, HloTextStyle style);

/* These append the module's own bytes, unescaped. */
void hlo_print_instruction(GString *text, const HloModule *module,
                           const HloInstruction *instruction, HloTextStyle style);
/* ", name=value" for each attribute that the instruction has, apart from what it calls. */
void hlo_print_attributes(GString *text, Arena *arena, const HloInstruction *instruction);
/* A constant's value, or {...} if it is large, absent or of a rare type. */
void hlo_print_literal(GString *text, Arena *arena, const HloInstruction *constant);
