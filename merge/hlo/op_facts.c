#include "merge/hlo/op_facts.h"

#include "merge/hlo/cost.h"
#include "merge/hlo/schema.h"
#include "merge/hlo/text.h"

enum { USUAL_EXPRESSION_BYTES = 1000 };

static bool window_has(const HloInstruction *convolution, uint32_t dilation)
{
    Wire window = field_bytes(convolution->bytes, INSTRUCTION_WINDOW);
    for (Wire dimension; field_next(&window, WINDOW_DIMENSIONS, &dimension);)
        if (field_int(dimension, dilation) != 1)
            return true;
    return false;
}

static const char *category_of(Arena *arena, const HloInstruction *op)
{
    if (hlo_is(op, "fusion")) {
        /* kLoop becomes "loop fusion". */
        const char *kind = field_text(arena, op->bytes, INSTRUCTION_FUSION_KIND);
        g_autofree char *word = g_ascii_strdown(kind + (*kind == 'k'), -1);
        return *word ? arena_join(arena, word, " ", "fusion") : "fusion";
    }
    if (hlo_is(op, "convolution"))
        return arena_printf(arena, "convolution%s%s",
                            window_has(op, WINDOW_BASE_DILATION) ? " base-dilated" : "",
                            window_has(op, WINDOW_DILATION) ? " window-dilated" : "");
    if (hlo_is(op, "transpose") || hlo_is(op, "copy") || hlo_is(op, "reshape") ||
        hlo_is(op, "dynamic-reshape"))
        return "data formatting";
    return hlo_is_elementwise(op) || hlo_is(op, "constant") ? "non-fusion elementwise" : op->opcode;
}

static HloOpFacts *describe(HloModule *module, const HloInstruction *instruction)
{
    Arena *arena = module->arena;
    const char *name = field_text(arena, instruction->metadata, METADATA_OP_NAME);
    const char *type = field_text(arena, instruction->metadata, METADATA_OP_TYPE);
    g_autoptr(GString) expression = g_string_sized_new(USUAL_EXPRESSION_BYTES);
    hlo_print_instruction(expression, module, instruction, HLO_TEXT_EXPRESSION);

    HloOpFacts *facts = arena_array(arena, HloOpFacts, 1);
    *facts = (HloOpFacts){
        .category = category_of(arena, instruction),
        .provenance = *name || *type ? arena_join(arena, name, ":", type) : "",
        .deduplicated_name = field_text(arena, instruction->metadata, METADATA_DEDUPLICATED_NAME),
        .expression = arena_strdup(arena, expression->str),
    };
    return facts;
}

HloOpFacts hlo_op_facts(HloModule *module, const HloInstruction *instruction, bool with_cost)
{
    if (!module->described)
        module->described = arena_array(module->arena, HloOpFacts *, module->instructions.count);
    HloOpFacts **described = &module->described[instruction->serial];
    if (!*described)
        *described = describe(module, instruction);
    HloOpFacts facts = **described;
    if (with_cost) {
        const HloCost *cost = hlo_cost(module, instruction);
        facts.cost_known = cost->known;
        facts.flops = cost->flops;
        facts.bf16_flops = cost->bf16_flops;
        facts.bytes_read = cost->bytes_read;
        facts.bytes_written = cost->bytes_written;
    }
    return facts;
}
