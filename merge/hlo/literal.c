#include <inttypes.h>
#include <math.h>

#include "merge/hlo/schema.h"
#include "merge/hlo/text.h"

enum {
    MAX_ELEMENTS = 10,
    FLOAT_DIGITS = 6,
    DOUBLE_DIGITS = 15,
    FLOAT_EXACT = 9,
    DOUBLE_EXACT = 17
};

/* LiteralProto has a field for each type, of varints or of little-endian values. */
static const struct {
    uint32_t field;
    bool varints;
} storage[] = {
    [HLO_PRED] = {2, true}, [HLO_U8] = {3},        [HLO_S32] = {4, true}, [HLO_S64] = {5, true},
    [HLO_U32] = {6, true},  [HLO_U64] = {7, true}, [HLO_F32] = {8},       [HLO_F64] = {9},
    [HLO_F16] = {11},       [HLO_BF16] = {13},     [HLO_S8] = {15},       [HLO_U16] = {16},
    [HLO_S16] = {17},
};

/* The bits of each element; none if the type is not in `storage`. */
static Ints read_values(Arena *arena, const HloShape *shape, Wire literal)
{
    if (shape->type >= G_N_ELEMENTS(storage) || !storage[shape->type].field)
        return (Ints){0};
    if (storage[shape->type].varints)
        return field_ints(arena, literal, storage[shape->type].field);
    Wire data = field_bytes(literal, storage[shape->type].field);
    size_t width = hlo_shape_bits(shape) / CHAR_BIT, count = wire_size(data) / width;
    Ints values = {arena_array(arena, int64_t, count), count};
    for (size_t i = 0; i < count; i++) {
        memcpy(&values.at[i], data.at + i * width, width);
        values.at[i] = GINT64_FROM_LE(values.at[i]);
    }
    return values;
}

static float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* IEEE half precision: a sign, 5 bits of exponent biased by 15, and 10 bits of fraction. */
static double half_from_bits(uint16_t bits)
{
    int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    double size = exponent ? ldexp(fraction + 0x400, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 0x1f)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

/* Uses few digits if they read back as the same number. */
static void print_real(GString *text, double value, bool is_float)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    snprintf(digits, sizeof digits, "%.*g", is_float ? FLOAT_DIGITS : DOUBLE_DIGITS, value);
    if ((is_float ? strtof(digits, NULL) : strtod(digits, NULL)) != value)
        snprintf(digits, sizeof digits, "%.*g", is_float ? FLOAT_EXACT : DOUBLE_EXACT, value);
    g_string_append(text, digits);
}

static void print_value(GString *text, HloType type, int64_t bits)
{
    switch (type) {
    case HLO_PRED:
        g_string_append(text, bits ? "true" : "false");
        break;
    case HLO_F16:
        g_string_append_printf(text, "%.5g", half_from_bits(bits));
        break;
    case HLO_BF16:
        g_string_append_printf(text, "%.4g", float_from_bits((uint32_t)bits << 16));
        break;
    case HLO_F32:
        print_real(text, float_from_bits(bits), true);
        break;
    case HLO_F64:
        print_real(text, wire_double(bits), false);
        break;
    case HLO_S8:
    case HLO_S16:
        g_string_append_printf(text, "%d", type == HLO_S8 ? (int8_t)bits : (int16_t)bits);
        break;
    case HLO_U64:
        g_string_append_printf(text, "%" PRIu64, (uint64_t)bits);
        break;
    default:
        g_string_append_printf(text, "%" PRId64, bits);
    }
}

void hlo_print_literal(GString *text, Arena *arena, const HloInstruction *constant)
{
    const HloShape *shape = constant->shape;
    bool small = !shape->members && shape->dimensions.count <= 1 && shape->elements <= MAX_ELEMENTS;
    Ints values = {0};
    if (small)
        values = read_values(arena, shape, field_bytes(constant->bytes, INSTRUCTION_LITERAL));
    if (!small || values.count != shape->elements) {
        g_string_append(text, "{...}");
        return;
    }
    g_string_append(text, shape->dimensions.count ? "{" : "");
    for (size_t i = 0; i < values.count; i++) {
        g_string_append(text, i ? ", " : "");
        print_value(text, shape->type, values.at[i]);
    }
    g_string_append(text, shape->dimensions.count ? "}" : "");
}
