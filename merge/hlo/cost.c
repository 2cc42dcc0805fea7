#include "merge/hlo/cost.h"

#include <math.h>

/* Costing a fusion takes a bit for each pair of its instructions. */
enum { MAX_FUSION_SIZE = 8192, WORD_BITS = 64 };

static bool takes_part(const HloInstruction *instruction)
{
    return hlo_is(instruction, "slice") || hlo_is(instruction, "dynamic-slice") ||
           hlo_is(instruction, "gather");
}

static bool updates_in_place(const HloInstruction *instruction)
{
    return hlo_is(instruction, "dynamic-update-slice") && instruction->operands.count >= 2;
}

/* The share of an operand's elements that the instruction touches. */
static double operand_share(const HloInstruction *instruction, size_t operand)
{
    double elements = instruction->operands.at[operand]->shape->elements;
    if (!elements)
        return 0;
    if (operand == 0 && takes_part(instruction))
        return instruction->shape->elements / elements;
    /* A reduction starts each result from the initial value. */
    if (hlo_is(instruction, "reduce") && operand >= instruction->operands.count / 2)
        return hlo_first_result(instruction)->elements;
    return operand == 0 && updates_in_place(instruction) ? 0 : 1;
}

static double bytes_written(const HloInstruction *instruction)
{
    if (updates_in_place(instruction))
        return instruction->operands.at[1]->shape->bytes;
    return (hlo_is(instruction, "custom-call") ? hlo_first_result(instruction) : instruction->shape)
        ->bytes;
}

static bool follows_users(const HloInstruction *instruction)
{
    return hlo_is_elementwise(instruction) || hlo_is(instruction, "tuple") ||
           hlo_is(instruction, "get-tuple-element");
}

/* How many times over each instruction of a fusion is computed. Elementwise chains are computed
 * once for each loop that draws on them, and a loop starts at the root and at each operand of any
 * other op. The caller frees the result. */
static double *fusion_repeats(const HloComputation *body)
{
    size_t count = body->instructions.count, words = count / WORD_BITS + 1;
    g_autofree uint64_t *loops = g_new0(uint64_t, count * words); /* a set per instruction */
    g_autofree double *loop_repeats = g_new0(double, count);
    double *repeats = g_new0(double, count);
    loop_repeats[body->root->position] = 1;
    for (size_t i = count; i-- > 0;) {
        const HloInstruction *instruction = body->instructions.at[i];
        uint64_t *own = &loops[i * words];
        own[i / WORD_BITS] |= UINT64_C(1) << i % WORD_BITS;
        for (size_t word = 0; word < words; word++)
            for (uint64_t bits = own[word]; bits; bits &= bits - 1)
                repeats[i] += loop_repeats[word * WORD_BITS + __builtin_ctzll(bits)];
        bool elementwise = follows_users(instruction);
        for (size_t k = 0; k < instruction->operands.count; k++) {
            size_t operand = instruction->operands.at[k]->position;
            if (!elementwise)
                loop_repeats[operand] += repeats[i] * operand_share(instruction, k);
            for (size_t word = 0; elementwise && word < words; word++)
                loops[operand * words + word] |= own[word];
        }
    }
    return repeats;
}

static HloCost fusion_cost(const HloCost *costs, const HloComputation *body)
{
    if (body->instructions.count > MAX_FUSION_SIZE)
        return (HloCost){0};
    HloCost total = {.known = true, .bytes_written = bytes_written(body->root)};
    g_autofree double *repeats = fusion_repeats(body);
    for (size_t i = 0; i < body->instructions.count; i++) {
        const HloInstruction *instruction = body->instructions.at[i];
        total.known &= costs[instruction->serial].known;
        total.flops += repeats[i] * costs[instruction->serial].flops;
        if (hlo_is(instruction, "parameter"))
            total.bytes_read += round(MIN(repeats[i], 1) * instruction->shape->bytes);
    }
    return total;
}

static HloCost plain_cost(const HloModule *module, const HloInstruction *instruction,
                          const HloCost *callee)
{
    double flops = hlo_flops(module, instruction, callee && callee->known ? callee->flops : -1);
    HloCost cost = {.known = flops >= 0, .flops = flops};
    if (hlo_is(instruction, "parameter") || hlo_is(instruction, "constant") ||
        hlo_is(instruction, "bitcast") || hlo_is(instruction, "tuple") ||
        hlo_is(instruction, "get-tuple-element"))
        return cost;
    cost.bytes_written = bytes_written(instruction);
    for (size_t i = 0; i < instruction->operands.count; i++)
        cost.bytes_read +=
            operand_share(instruction, i) * instruction->operands.at[i]->shape->bytes;
    return cost;
}

/* How much faster than on bf16 a GPU works on the instruction's widest input. */
static int narrow_speedup(const HloInstruction *instruction)
{
    /* A library call's later operands are biases and scales. */
    size_t inputs = hlo_is(instruction, "custom-call") ? 1 : SIZE_MAX;
    int bits = 0;
    for (size_t i = 0; i < MIN(instruction->operands.count, inputs); i++)
        bits = MAX(bits, hlo_shape_bits(instruction->operands.at[i]->shape));
    return bits == 8 || bits == 4 ? 16 / bits : 1;
}

static HloCost instruction_cost(const HloModule *module, const HloInstruction *instruction,
                                const HloCost *totals)
{
    const HloComputation *body = hlo_fused_body(instruction);
    const HloCost *callee =
        instruction->callees.count ? &totals[instruction->callees.at[0]->position] : NULL;
    if (callee && (hlo_is(instruction, "call") || hlo_is(instruction, "async-start")))
        return *callee;
    HloCost cost =
        body ? fusion_cost(module->costs, body) : plain_cost(module, instruction, callee);
    cost.bf16_flops = cost.flops / narrow_speedup(instruction);
    return cost.known && isfinite(cost.flops) ? cost : (HloCost){0};
}

static void cost_module(HloModule *module)
{
    module->costs = arena_array(module->arena, HloCost, module->instructions.count);
    HloCost *totals = arena_array(module->arena, HloCost, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        HloInstructions instructions = module->computations.at[c]->instructions;
        HloCost *total = &totals[c];
        total->known = true;
        for (size_t i = 0; i < instructions.count; i++) {
            HloCost cost = instruction_cost(module, instructions.at[i], totals);
            module->costs[instructions.at[i]->serial] = cost;
            total->known &= cost.known;
            total->flops += cost.flops;
            total->bf16_flops += cost.bf16_flops;
            total->bytes_read += cost.bytes_read;
            total->bytes_written += cost.bytes_written;
        }
        if (!total->known || !isfinite(total->flops))
            *total = (HloCost){0};
    }
}

const HloCost *hlo_cost(HloModule *module, const HloInstruction *instruction)
{
    if (!module->costs)
        cost_module(module);
    return &module->costs[instruction->serial];
}
