#include "tests/support/testing.h"

#include "merge/hlo/shape.h"
#include "tests/support/hlo_builder.h"

/* In a ShapeProto, 2 is the type, 3 a dimension, 4 a member, 5 the layout and 6 "is a bound". */
#define F32_2_3 "2:11 3:2 3:3"
#define NESTED "2:13 4{" F32_2_3 "} 4{2:13 4{2:1} 4{2:5 3:4}} 4{2:17}"

static const HloShape *shape_of(Arena *arena, const char *fields)
{
    const HloShape *shape = hlo_shape_read(arena, encode_fields(arena, fields), NULL);
    assert_non_null(shape);
    return shape;
}

static void assert_printed(const HloShape *shape, HloShapeStyle style, size_t limit,
                           const char *expected)
{
    g_autoptr(GString) text = g_string_new("");
    hlo_shape_print(text, shape, style, limit);
    assert_string_equal(text->str, expected);
}

TEST(sizes_and_notation)
{
    static const struct {
        const char *fields, *text;
        int64_t bytes;
    } cases[] = {
        {"2:11", "f32[]", 4},
        {F32_2_3 " 5{1:0 1:1}", "f32[2,3]{0,1}", 24},
        {"2:11 3:0 3:9", "f32[0,9]", 0},
        {"2:1 3:10", "pred[10]", 10},
        {"2:18 3:3", "c128[3]", 48},
        {"2:20 3:7", "f8e4m3fn[7]", 7},
        {"2:17", "token[]", 0},
        {"2:99 3:4", "type99[4]", 0},
        /* Narrow types take a byte each, unless they are packed. */
        {"2:21 3:7", "s4[7]", 7},
        {"2:21 3:7 5{1:0 7:4}", "s4[7]{0:E(4)}", 4},
        {"2:27 3:9 5{1:0 7:2}", "u2[9]{0:E(2)}", 3},
        /* A tile's padding does not count. */
        {"2:16 3:3 3:5 5{1:1 1:0 6{1:8 1:128} 6{1:2 1:1} 8:1}", "bf16[3,5]{1,0:T(8,128)(2,1)S(1)}",
         30},
        {"2:4 3:8 3:2 6:1 6:0", "s32[<=8,2]", 64},
        {"2:4 3:-9223372036854775808 6:1", "s32[?]", 0},
        {"2:12 3:65536 3:65536", "f64[65536,65536]", INT64_C(1) << 35},
        {"2:13", "()", 0},
        {NESTED, "(f32[2,3], (pred[], s64[4]), token[])", 24 + 1 + 32},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const HloShape *shape = shape_of(*state, cases[i].fields);
        assert_printed(shape, HLO_SHAPE_WITH_LAYOUT, SIZE_MAX, cases[i].text);
        assert_int_equal(shape->bytes, cases[i].bytes);
    }
}

TEST(a_long_tuple_is_numbered_and_can_be_cut)
{
    const HloShape *shape =
        shape_of(*state, "2:13 4{2:2 3:1 5{1:0}} 4{2:2} 4{2:2} 4{2:2} 4{2:2} 4{2:6}");
    assert_printed(shape, HLO_SHAPE_PLAIN, SIZE_MAX,
                   "(s8[1], s8[], s8[], s8[], s8[], /*index=5*/u8[])");
    assert_printed(shape, HLO_SHAPE_PLAIN, 10, "(s8[1], s8[], ...)");
}

TEST(an_index_leads_into_nested_tuples)
{
    const HloShape *shape = shape_of(*state, NESTED);
    assert_ptr_equal(hlo_shape_at(shape, (Ints){0}), shape);
    assert_printed(hlo_shape_at(shape, (Ints){(int64_t[]){1, 1}, 2}), HLO_SHAPE_PLAIN, SIZE_MAX,
                   "s64[4]");
    assert_null(hlo_shape_at(shape, (Ints){(int64_t[]){3}, 1}));
    assert_null(hlo_shape_at(shape, (Ints){(int64_t[]){-1}, 1}));
    assert_null(hlo_shape_at(shape, (Ints){(int64_t[]){0, 0}, 2}));
}

static void assert_refused(Arena *arena, const char *fields, const char *words)
{
    g_autoptr(GError) error = NULL;
    assert_null(hlo_shape_read(arena, encode_fields(arena, fields), &error));
    assert_contains(error->message, words);
}

TEST(impossible_shapes_are_refused)
{
    assert_refused(*state, "3:4", "no element type");
    assert_refused(*state, "2:11 3:-2 3:-2", "impossible size");
    assert_refused(*state, "2:11 3:4294967296 3:4294967296", "impossible size");

    const char *nested = "2:11", *wide = "2:11";
    for (int i = 0; i < 64; i++) {
        nested = arena_printf(*state, "2:13 4{%s}", nested);
        wide = arena_printf(*state, "%s 3:1", wide);
    }
    assert_int_equal(shape_of(*state, nested)->bytes, 4);
    assert_int_equal(shape_of(*state, wide)->bytes, 4);
    assert_refused(*state, arena_printf(*state, "2:13 4{%s}", nested), "more than 64 deep");
    assert_refused(*state, arena_printf(*state, "%s 3:1", wide), "more than 64 dimensions");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(sizes_and_notation),
        ARENA_TEST(a_long_tuple_is_numbered_and_can_be_cut),
        ARENA_TEST(an_index_leads_into_nested_tuples),
        ARENA_TEST(impossible_shapes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
