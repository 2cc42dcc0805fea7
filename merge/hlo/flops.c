#include <math.h>

#include "merge/hlo/cost.h"
#include "merge/hlo/schema.h"

#define UNKNOWN (-1.0)

enum { FLOPS_PER_MULTIPLY_ADD = 2, MAX_WINDOW_POSITIONS = 1 << 22 };
/* XLA charges an elementwise op by the time that it takes, not by its arithmetic. */
enum { PLAIN_WEIGHT = 3, CONCATENATE_WEIGHT = 6, DIVERGENT_CONCATENATE_WEIGHT = 400, WARP = 32 };

static const HloType weighted_types[] = {HLO_F16, HLO_F32, HLO_F64, HLO_C64, HLO_C128,
                                         HLO_S8,  HLO_S16, HLO_S32, HLO_S64, HLO_U8,
                                         HLO_U16, HLO_U32, HLO_U64};

/* Per element, for each of weighted_types; 0 stands for PLAIN_WEIGHT. */
static const struct {
    const char *opcode;
    int weights[G_N_ELEMENTS(weighted_types)];
} weighted_ops[] = {
    {"add", {0, 0, 97, 0, 97}},
    {"atan2", {482, 486, 3747, 5353, 39027}},
    {"cbrt", {925, 867, 6339}},
    {"cosine", {691, 662, 1717, 0, 6613}},
    {"divide", {0, 0, 2016, 687, 7941, 370, 367, 306, 918, 306, 302, 115, 838}},
    {"exponential", {108, 86, 1652, 1360, 4028}},
    {"exponential-minus-one", {396, 381, 1900, 1400, 4161}},
    {"log", {266, 244, 608, 950, 7599}},
    {"log-plus-one", {284, 262, 2073, 842, 6962}},
    {"logistic", {226, 176, 2412}},
    {"multiply", {0, 0, 97, 0, 270}},
    {"power", {975, 925, 5511, 3351, 18205, 392, 396, 0, 601, 388, 399, 0, 604}},
    {"rsqrt", {97, 75, 698, 2383, 11318}},
    {"sine", {0, 662, 1789, 0, 5878}},
    {"sqrt", {97, 75, 986, 3193, 15606}},
    {"subtract", {0, 0, 97, 0, 97}},
    {"tanh", {212, 190, 1609, 0, 9939}},
};

static const char *const plain_ops[] = {
    "abs",
    "acos",
    "acosh",
    "and",
    "asin",
    "asinh",
    "atanh",
    "bitcast-convert",
    "ceil",
    "clamp",
    "compare",
    "complex",
    "convert",
    "cosh",
    "count-leading-zeros",
    "erf",
    "floor",
    "imag",
    "is-finite",
    "maximum",
    "minimum",
    "negate",
    "not",
    "or",
    "popcnt",
    "real",
    "reduce-precision",
    "remainder",
    "round-nearest-afz",
    "round-nearest-even",
    "select",
    "shift-left",
    "shift-right-arithmetic",
    "shift-right-logical",
    "sign",
    "sinh",
    "stochastic-convert",
    "tan",
    "xor",
    NULL,
};

static const char *const data_movements[] = {
    "after-all",
    "all-gather",
    "all-gather-start",
    "all-to-all",
    "bitcast",
    "broadcast",
    "collective-broadcast",
    "collective-permute",
    "collective-permute-start",
    "constant",
    "copy",
    "copy-start",
    "dynamic-reshape",
    "dynamic-slice",
    "dynamic-update-slice",
    "gather",
    "get-tuple-element",
    "iota",
    "opt-barrier",
    "pad",
    "parameter",
    "partition-id",
    "replica-id",
    "reshape",
    "reverse",
    "slice",
    "transpose",
    "tuple",
    NULL,
};

/* 0 if the opcode is not elementwise arithmetic. */
static int element_weight(const HloInstruction *instruction)
{
    for (size_t op = 0; op < G_N_ELEMENTS(weighted_ops); op++) {
        if (!hlo_is(instruction, weighted_ops[op].opcode))
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(weighted_types); i++)
            if (weighted_types[i] == instruction->shape->type && weighted_ops[op].weights[i])
                return weighted_ops[op].weights[i];
        return PLAIN_WEIGHT;
    }
    return g_strv_contains(plain_ops, instruction->opcode) ? PLAIN_WEIGHT : 0;
}

bool hlo_is_elementwise(const HloInstruction *instruction)
{
    return hlo_is(instruction, "copy") || element_weight(instruction);
}

/* NaN for a dimension that the shape lacks, which makes the result unknown. */
static double size_of(const HloShape *shape, int64_t dimension)
{
    return (uint64_t)dimension < shape->dimensions.count ? (double)shape->dimensions.at[dimension]
                                                         : NAN;
}

static double dot_flops(const HloInstruction *dot, Ints contracting)
{
    double flops = FLOPS_PER_MULTIPLY_ADD * hlo_first_result(dot)->elements;
    for (size_t i = 0; i < contracting.count; i++)
        flops *= size_of(dot->operands.at[0]->shape, contracting.at[i]);
    return flops;
}

static double gemm_flops(const HloModule *module, const HloInstruction *call)
{
    json_auto_t *config = hlo_backend_settings(module, call);
    /* Before 2024 the settings were not wrapped. */
    json_t *gemm = json_object_get(config, "gemm_backend_config") ?: config;
    json_t *list = json_object_get(json_object_get(gemm, "dot_dimension_numbers"),
                                   "lhs_contracting_dimensions");
    if (!json_is_array(list))
        return UNKNOWN;
    Ints contracting = {arena_array(module->arena, int64_t, json_array_size(list))};
    for (; contracting.count < json_array_size(list); contracting.count++)
        contracting.at[contracting.count] =
            hlo_setting_int(json_array_get(list, contracting.count));
    return dot_flops(call, contracting);
}

/* Along one dimension, the pairs of kernel and output position that meet data, not padding. */
static double useful_positions(Wire window, double input, double kernel, double output)
{
    if (!(kernel >= 1 && output >= 1 && kernel * output <= MAX_WINDOW_POSITIONS))
        return NAN;
    double stride = field_int(window, WINDOW_STRIDE), low = field_int(window, WINDOW_PADDING_LOW);
    double dilation = field_int(window, WINDOW_DILATION);
    double base_dilation = MAX(field_int(window, WINDOW_BASE_DILATION), 1);
    double count = 0;
    for (int k = 0; k < kernel; k++) {
        for (int o = 0; o < output; o++) {
            double position = (o * stride + k * dilation - low) / base_dilation;
            count += position >= 0 && position < input && position == floor(position);
        }
    }
    return count;
}

static double convolution_flops(Arena *arena, Wire bytes, const HloShape *input,
                                const HloShape *kernel, const HloShape *output)
{
    Wire numbers = field_bytes(bytes, INSTRUCTION_CONVOLUTION_DIMENSIONS);
    Ints in = field_ints(arena, numbers, CONVOLUTION_INPUT_SPATIAL);
    Ints taps = field_ints(arena, numbers, CONVOLUTION_KERNEL_SPATIAL);
    Ints out = field_ints(arena, numbers, CONVOLUTION_OUTPUT_SPATIAL);
    if (taps.count != in.count || out.count != in.count || in.count > input->dimensions.count)
        return UNKNOWN;
    double flops = FLOPS_PER_MULTIPLY_ADD *
                   size_of(input, field_int(numbers, CONVOLUTION_INPUT_BATCH)) *
                   size_of(input, field_int(numbers, CONVOLUTION_INPUT_FEATURE)) *
                   size_of(output, field_int(numbers, CONVOLUTION_OUTPUT_FEATURE)) /
                   MAX(field_int(bytes, INSTRUCTION_FEATURE_GROUPS), 1) /
                   MAX(field_int(bytes, INSTRUCTION_BATCH_GROUPS), 1);
    Wire windows = field_bytes(bytes, INSTRUCTION_WINDOW), window;
    for (size_t i = 0; i < in.count; i++) {
        if (!field_next(&windows, WINDOW_DIMENSIONS, &window))
            return UNKNOWN;
        flops *= useful_positions(window, size_of(input, in.at[i]), size_of(kernel, taps.at[i]),
                                  size_of(output, out.at[i]));
    }
    return flops;
}

/* ROCm's libraries go by the CUDA names too. */
static double product_flops(const HloModule *module, const HloInstruction *op)
{
    Arena *arena = module->arena;
    const char *target = field_text(arena, op->bytes, INSTRUCTION_CUSTOM_CALL_TARGET);
    const HloShape *a = op->operands.at[0]->shape, *b = op->operands.at[1]->shape;
    const HloShape *result = hlo_first_result(op);
    if (hlo_is(op, "dot"))
        return dot_flops(op, field_ints(arena, field_bytes(op->bytes, INSTRUCTION_DOT_DIMENSIONS),
                                        DOT_LHS_CONTRACTING));
    if (g_str_equal(target, "__cublas$gemm") || g_str_has_prefix(target, "__cublas$lt$matmul"))
        return gemm_flops(module, op);
    /* A gradient's attributes describe the forward convolution, whose work it equals. */
    if (g_str_equal(target, "__cudnn$convBackwardInput"))
        return convolution_flops(arena, op->bytes, result, b, a);
    if (g_str_equal(target, "__cudnn$convBackwardFilter"))
        return convolution_flops(arena, op->bytes, a, result, b);
    if (hlo_is(op, "convolution") || g_str_has_prefix(target, "__cudnn$conv"))
        return convolution_flops(arena, op->bytes, a, b, result);
    return UNKNOWN;
}

static double concatenate_flops(Arena *arena, const HloInstruction *op)
{
    Ints axis = field_ints(arena, op->bytes, INSTRUCTION_DIMENSIONS);
    bool divergent = axis.count && axis.at[0] > 0 &&
                     fmod(size_of(op->operands.at[0]->shape, axis.at[0]), WARP) != 0;
    return op->shape->elements * (divergent ? DIVERGENT_CONCATENATE_WEIGHT : CONCATENATE_WEIGHT);
}

/* How often an op calls the computation that it applies. */
static double applications(const HloInstruction *op)
{
    double results = hlo_first_result(op)->elements;
    if (hlo_is(op, "reduce"))
        return op->operands.at[0]->shape->elements - results;
    if (hlo_is(op, "scatter"))
        return op->operands.at[op->operands.count - 1]->shape->elements;
    if (hlo_is(op, "map") || hlo_is(op, "reduce-scatter") ||
        g_str_has_prefix(op->opcode, "all-reduce"))
        return op->shape->elements;
    if (!hlo_is(op, "reduce-window"))
        return UNKNOWN;
    double size = 1;
    Wire window = field_bytes(op->bytes, INSTRUCTION_WINDOW);
    for (Wire dimension; field_next(&window, WINDOW_DIMENSIONS, &dimension);)
        size *= field_int(dimension, WINDOW_SIZE);
    return results * (size - 1);
}

static double count_flops(const HloModule *module, const HloInstruction *op, double callee_flops)
{
    if (g_strv_contains(data_movements, op->opcode))
        return 0;
    int weight = element_weight(op);
    if (weight)
        return weight * op->shape->elements;
    if (!op->operands.count)
        return UNKNOWN;
    if (hlo_is(op, "concatenate"))
        return concatenate_flops(module->arena, op);
    if (hlo_is(op, "sort"))
        return hlo_first_result(op)->elements * ceil(log2(MAX(hlo_first_result(op)->elements, 1)));
    if (op->callees.count)
        return callee_flops < 0 || applications(op) < 0 ? UNKNOWN : applications(op) * callee_flops;
    return op->operands.count >= 2 ? product_flops(module, op) : UNKNOWN;
}

double hlo_flops(const HloModule *module, const HloInstruction *instruction, double callee_flops)
{
    double flops = count_flops(module, instruction, callee_flops);
    return isfinite(flops) ? flops : UNKNOWN;
}
