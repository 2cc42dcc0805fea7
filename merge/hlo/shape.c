#include "merge/hlo/shape.h"

#include <inttypes.h>
#include <math.h>

enum { SHAPE_TYPE = 2, SHAPE_DIMENSIONS, SHAPE_MEMBERS, SHAPE_LAYOUT, SHAPE_DYNAMIC };
enum {
    LAYOUT_MINOR_TO_MAJOR = 1,
    LAYOUT_TILES = 6,
    LAYOUT_ELEMENT_BITS = 7,
    LAYOUT_MEMORY_SPACE = 8,
    LAYOUT_TAIL_ALIGNMENT = 16,
};
enum { TILE_DIMENSIONS = 1 };
enum { MAX_LAYOUT_BYTES = 1024, POSITION_NOTE_INTERVAL = 5 };

/* Marks a dynamic dimension without a bound, and a tile dimension that is merged with the next. */
#define NO_SIZE INT64_MIN

static const struct {
    const char *name;
    int bits;
} types[] = {
    [HLO_PRED] = {"pred", 8},   [HLO_S8] = {"s8", 8},
    [HLO_S16] = {"s16", 16},    [HLO_S32] = {"s32", 32},
    [HLO_S64] = {"s64", 64},    [HLO_U8] = {"u8", 8},
    [HLO_U16] = {"u16", 16},    [HLO_U32] = {"u32", 32},
    [HLO_U64] = {"u64", 64},    [HLO_F16] = {"f16", 16},
    [HLO_F32] = {"f32", 32},    [HLO_F64] = {"f64", 64},
    [HLO_OPAQUE] = {"opaque"},  [HLO_C64] = {"c64", 64},
    [HLO_BF16] = {"bf16", 16},  [HLO_TOKEN] = {"token"},
    [HLO_C128] = {"c128", 128}, [19] = {"f8e5m2", 8},
    [20] = {"f8e4m3fn", 8},     [21] = {"s4", 4},
    [22] = {"u4", 4},           [23] = {"f8e4m3b11fnuz", 8},
    [24] = {"f8e5m2fnuz", 8},   [25] = {"f8e4m3fnuz", 8},
    [26] = {"s2", 2},           [27] = {"u2", 2},
    [28] = {"f8e4m3", 8},       [29] = {"f8e3m4", 8},
    [30] = {"s1", 1},           [31] = {"u1", 1},
    [32] = {"f4e2m1fn", 4},     [33] = {"f8e8m0fnu", 8},
    [35] = {"f6e3m2fn", 6},     [36] = {"f6e2m3fn", 6},
};

int hlo_shape_bits(const HloShape *shape)
{
    return shape->type < G_N_ELEMENTS(types) ? types[shape->type].bits : 0;
}

static bool measure_array(HloShape *shape, GError **error)
{
    if (shape->dimensions.count > HLO_MAX_RANK || wire_size(shape->layout) > MAX_LAYOUT_BYTES)
        return fail(error, "a shape has more than %d dimensions or an oversized layout",
                    HLO_MAX_RANK);
    shape->elements = 1;
    for (size_t i = 0; i < shape->dimensions.count; i++) {
        int64_t size = shape->dimensions.at[i];
        shape->elements *= size == NO_SIZE ? 0 : (double)size;
        if (shape->elements < 0 || shape->elements > (double)INT64_MAX)
            return fail(error, "a shape has an impossible size");
    }
    /* Narrow types take a whole byte unless the layout packs them. */
    int bits = hlo_shape_bits(shape);
    if (bits && bits < CHAR_BIT) {
        int64_t packed_bits = field_int(shape->layout, LAYOUT_ELEMENT_BITS);
        bits = packed_bits > 0 && packed_bits < CHAR_BIT ? packed_bits : CHAR_BIT;
    }
    shape->bytes = ceil(shape->elements * bits / CHAR_BIT);
    return true;
}

static HloShape *read_shape(Arena *arena, Wire bytes, int depth, GError **error)
{
    if (depth > HLO_MAX_SHAPE_DEPTH) {
        fail(error, "a tuple is nested more than %d deep", HLO_MAX_SHAPE_DEPTH);
        return NULL;
    }
    Wire parts[SHAPE_DYNAMIC + 1] = {0};
    if (!fields_split(bytes, parts, G_N_ELEMENTS(parts), "a shape", error))
        return NULL;
    HloShape *shape = arena_array(arena, HloShape, 1);
    shape->type = field_int(parts[SHAPE_TYPE], SHAPE_TYPE);
    if (!shape->type) {
        fail(error, "a shape has no element type");
        return NULL;
    }
    if (shape->type != HLO_TUPLE && shape->type != HLO_BUFFER) {
        shape->dimensions = field_ints(arena, parts[SHAPE_DIMENSIONS], SHAPE_DIMENSIONS);
        shape->dynamic = field_ints(arena, parts[SHAPE_DYNAMIC], SHAPE_DYNAMIC);
        field_next(&parts[SHAPE_LAYOUT], SHAPE_LAYOUT, &shape->layout);
        return measure_array(shape, error) ? shape : NULL;
    }
    shape->members = arena_array(arena, HloShape *, field_count(bytes, SHAPE_MEMBERS));
    for (Wire value; field_next(&bytes, SHAPE_MEMBERS, &value);) {
        HloShape *member = read_shape(arena, value, depth + 1, error);
        if (!member)
            return NULL;
        shape->members[shape->member_count++] = member;
        shape->elements += member->elements;
        shape->bytes += member->bytes;
    }
    return shape;
}

HloShape *hlo_shape_read(Arena *arena, Wire bytes, GError **error)
{
    return read_shape(arena, bytes, 0, error);
}

const HloShape *hlo_shape_at(const HloShape *shape, Ints index)
{
    for (size_t i = 0; shape && i < index.count; i++)
        shape = (uint64_t)index.at[i] < shape->member_count ? shape->members[index.at[i]] : NULL;
    return shape;
}

/* printf() would take most of the time that describing a module's ops takes. */
void hlo_print_int(GString *text, int64_t value)
{
    char digits[20];
    int count = 0;
    if (value < 0)
        g_string_append_c(text, '-');
    for (uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value; rest || !count; rest /= 10)
        digits[count++] = '0' + rest % 10;
    while (count)
        g_string_append_c(text, digits[--count]);
}

void hlo_print_words(GString *text, const char *first, const char *second, const char *third)
{
    size_t start = text->len;
    g_string_set_size(text, start + strlen(first) + strlen(second) + strlen(third));
    stpcpy(stpcpy(stpcpy(text->str + start, first), second), third);
}

void hlo_print_ints(GString *text, Ints ints)
{
    for (size_t i = 0; i < ints.count; i++) {
        if (i)
            g_string_append_c(text, ',');
        hlo_print_int(text, ints.at[i]);
    }
}

void hlo_print_separator(GString *text, size_t position)
{
    if (position)
        g_string_append(text, ", ");
    if (position && position % POSITION_NOTE_INTERVAL == 0) {
        hlo_print_int(g_string_append(text, "/*index="), position);
        g_string_append(text, "*/");
    }
}

/* Prints straight from the bytes, as layouts are needed for nothing else. */
static void print_sizes(GString *text, Wire message, uint32_t number)
{
    size_t start = text->len;
    for (WireField field; wire_next(&message, &field);) {
        if (field.tag >> 3 != number)
            continue;
        bool single = field.tag == WIRE_TAG(number, VARINT);
        for (; single || wire_varint(&field.bytes, &field.value); single = false) {
            if (text->len > start)
                g_string_append_c(text, ',');
            if ((int64_t)field.value == NO_SIZE)
                g_string_append_c(text, '*');
            else
                hlo_print_int(text, field.value);
        }
    }
}

static void print_layout(GString *text, Wire layout)
{
    size_t start = text->len;
    g_string_append_c(text, '{');
    print_sizes(text, layout, LAYOUT_MINOR_TO_MAJOR);
    size_t colon = text->len;
    g_string_append_c(text, ':');
    for (Wire rest = layout, tile; field_next(&rest, LAYOUT_TILES, &tile);) {
        g_string_append(text, text->len == colon + 1 ? "T(" : "(");
        print_sizes(text, tile, TILE_DIMENSIONS);
        g_string_append_c(text, ')');
    }
    int64_t value = field_int(layout, LAYOUT_TAIL_ALIGNMENT);
    if (value > 1)
        g_string_append_printf(text, "L(%" PRId64 ")", value);
    if ((value = field_int(layout, LAYOUT_ELEMENT_BITS)))
        g_string_append_printf(text, "E(%" PRId64 ")", value);
    if ((value = field_int(layout, LAYOUT_MEMORY_SPACE)))
        g_string_append_printf(text, "S(%" PRId64 ")", value);
    if (text->len == colon + 1)
        g_string_truncate(text, colon);
    if (text->len == start + 1)
        g_string_truncate(text, start);
    else
        g_string_append_c(text, '}');
}

static void print_array(GString *text, const HloShape *shape)
{
    if (shape->type < G_N_ELEMENTS(types) && types[shape->type].name)
        g_string_append(text, types[shape->type].name);
    else
        g_string_append_printf(text, "type%" PRIu32, shape->type);
    g_string_append_c(text, '[');
    for (size_t i = 0; i < shape->dimensions.count; i++) {
        bool bounded = i < shape->dynamic.count && shape->dynamic.at[i];
        if (i)
            g_string_append_c(text, ',');
        if (shape->dimensions.at[i] == NO_SIZE)
            g_string_append_c(text, '?');
        else
            hlo_print_int(bounded ? g_string_append(text, "<=") : text, shape->dimensions.at[i]);
    }
    g_string_append_c(text, ']');
}

void hlo_shape_print(GString *text, const HloShape *shape, HloShapeStyle style, size_t limit)
{
    if (shape->type != HLO_TUPLE && shape->type != HLO_BUFFER) {
        print_array(text, shape);
        if (style == HLO_SHAPE_WITH_LAYOUT)
            print_layout(text, shape->layout);
        return;
    }
    size_t start = text->len;
    g_string_append(text, shape->type == HLO_BUFFER ? "b(" : "(");
    for (size_t i = 0; i < shape->member_count; i++) {
        hlo_print_separator(text, i);
        size_t used = text->len - start;
        if (used >= limit) {
            g_string_append(text, "...");
            break;
        }
        hlo_shape_print(text, shape->members[i], style, limit - used);
    }
    g_string_append_c(text, ')');
}
