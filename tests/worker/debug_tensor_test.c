#include "worker/services/debug/tensor.h"

#include <math.h>

#include "tests/support/testing.h"

enum { FLOAT32 = 1, FLOAT64 = 2, COMPLEX64 = 8, INT64 = 9, BFLOAT16 = 14, FLOAT16 = 19 };

typedef struct {
    const char *op;
    int dtype;
    int64_t count;
    const void *data;
    size_t size, part;
} Input;

#define INPUT(op, dtype, array)                                                                    \
    (Input)                                                                                        \
    {                                                                                              \
        op, dtype, G_N_ELEMENTS(array), array, sizeof(array), 1000                                 \
    }

static DebugEvent *reduce(Arena *arena, Input input)
{
    Reduction reduction;
    reduction_start(&reduction, &(TensorType){input.dtype, 1, {input.count}, input.count});
    for (size_t at = 0; at < input.size; at += input.part)
        reduction_add(&reduction,
                      wire_over((const char *)input.data + at, MIN(input.part, input.size - at)));
    DebugEvent *event = MESSAGE_NEW(arena, podprof__debug_event);
    event->debug_op = (char *)input.op;
    return reduction_finish(&reduction, arena, event) ? event : NULL;
}

TEST(statistics_do_not_depend_on_where_the_content_is_cut)
{
    g_autoptr(Arena) arena = arena_new();
    const double data[] = {NAN, -2, INFINITY, 8, -INFINITY, 3, NAN};
    Input input = INPUT("DebugIdentity", FLOAT64, data);
    for (input.part = 1; input.part <= sizeof data; input.part++) {
        const DebugEvent *event = reduce(arena, input);
        assert_string_equal(event->dtype, "float64");
        assert_true(event->count == 7 && event->nan_count == 2 && event->inf_count == 2);
        assert_true(event->min == -2 && event->max == 8 && event->mean == 3);
        assert_memory_equal(event->values, data, sizeof data);
    }
}

TEST(narrow_and_complex_types_are_decoded)
{
    g_autoptr(Arena) arena = arena_new();
    const uint16_t halves[] = {0x0001, 0xc000, 0x7bff, 0x7c00, 0x7e00};
    const DebugEvent *event = reduce(arena, INPUT("DebugIdentity", FLOAT16, halves));
    assert_true(event->values[0] == 0x1p-24 && event->min == -2 && event->max == 65504);
    assert_true(event->nan_count == 1 && event->inf_count == 1);

    const uint16_t brain[] = {0x3fc0, 0x7fc0};
    event = reduce(arena, INPUT("DebugIdentity", BFLOAT16, brain));
    assert_true(event->mean == 1.5 && event->nan_count == 1);

    const float pairs[][2] = {{3, -4}, {INFINITY, NAN}};
    event = reduce(arena, INPUT("DebugIdentity", COMPLEX64, pairs));
    assert_true(event->max == 5 && event->nan_count == 1);
}

TEST(edge_cases_invent_no_numbers)
{
    g_autoptr(Arena) arena = arena_new();
    const float all_nan[] = {NAN}, large[DEBUG_MAX_VALUES + 1] = {0};
    assert_false(reduce(arena, INPUT("DebugIdentity", FLOAT32, all_nan))->has_mean_case);
    assert_int_equal(reduce(arena, INPUT("DebugIdentity", FLOAT32, large))->n_values, 0);
    const double huge[] = {1e308, 1e308};
    assert_true(reduce(arena, INPUT("DebugIdentity", FLOAT64, huge))->mean == 1e308);
    assert_string_equal(reduce(arena, INPUT("DebugIdentity", 99, huge))->dtype, "dtype99");
    assert_null(reduce(arena, INPUT("DebugIdentity", FLOAT32, huge)));
}

TEST(counts_and_summaries_describe_the_watched_tensor)
{
    g_autoptr(Arena) arena = arena_new();
    const int64_t nans[] = {7}, negative[] = {-1};
    const DebugEvent *event = reduce(arena, INPUT("DebugNanCount", INT64, nans));
    assert_true(event->nan_count == 7 && !event->has_max_case && !event->n_values);
    assert_null(reduce(arena, INPUT("DebugNanCount", INT64, negative)));

    double summary[] = {1, 6, 1, 1, 1, 0, 2, 1, -1, 5, 2, 6, FLOAT32, 2, 2, 3};
    event = reduce(arena, INPUT("DebugNumericSummary", FLOAT64, summary));
    assert_string_equal(event->dtype, "float32");
    assert_true(event->n_shape == 2 && event->shape[1] == 3 && event->count == 6);
    assert_true(event->nan_count == 1 && event->inf_count == 2);
    assert_true(event->min == -1 && event->max == 5 && event->mean == 2);
    summary[13] = 3; /* a rank that the dimensions do not bear out */
    assert_null(reduce(arena, INPUT("DebugNumericSummary", FLOAT64, summary)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statistics_do_not_depend_on_where_the_content_is_cut),
        cmocka_unit_test(narrow_and_complex_types_are_decoded),
        cmocka_unit_test(edge_cases_invent_no_numbers),
        cmocka_unit_test(counts_and_summaries_describe_the_watched_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
