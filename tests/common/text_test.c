#include "tests/support/testing.h"

#include "common/text.h"

TEST(terminal_controls_are_escaped_and_letters_kept)
{
    g_autofree char *text = text_printable("nœud\x1b[2J\n\xff\xc2\x9b");
    assert_string_equal(text, "nœud\\x1b[2J\\x0a\\xff\\xc2\\x9b");
}

TEST(numbers_in_names_sort_by_value)
{
    const char *sorted[] = {"", "a", "a01", "a1", "a2", "a2b", "a10", "a99999999999999999999", "b"};
    for (size_t i = 0; i < G_N_ELEMENTS(sorted); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(sorted); j++) {
            assert_int_equal(text_compare_natural(sorted[i], sorted[j]) < 0, i < j);
            assert_int_equal(text_compare_natural(sorted[i], sorted[j]) == 0, i == j);
        }
    }
}

TEST(durations_need_a_unit)
{
    int64_t ns;
    assert_true(text_parse_duration("1.5s", &ns, NULL));
    assert_int_equal(ns, 1500000000);
    const char *bad[] = {"2", "s", "-1s", "nans", "1e30h", "2 s", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(text_parse_duration(bad[i], &ns, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terminal_controls_are_escaped_and_letters_kept),
        cmocka_unit_test(numbers_in_names_sort_by_value),
        cmocka_unit_test(durations_need_a_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
