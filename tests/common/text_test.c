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
    const char *bad[] = {"2", "s", "-1s", "nans", "1e30h", "1,5s", "2 s s", "1m30s", "2\xff", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(text_parse_duration(bad[i], &ns, NULL));
}

TEST(durations_are_read_as_people_type_them)
{
    const char *spellings[] = {"7200S",     "7200 s", "7200sec",  " 7200 Seconds ",
                               "7200000MS", "120min", "2\u00a0h", "2 hours"};
    int64_t ns;
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        assert_true(text_parse_duration(spellings[i], &ns, NULL));
        assert_int_equal(ns, INT64_C(7200000000000));
    }
    assert_true(text_parse_duration("0.5 days", &ns, NULL));
    assert_int_equal(ns, INT64_C(43200000000000));
}

TEST(shares_are_read_as_people_type_them)
{
    const char *spellings[] = {"5%", "5 %", "5\u202f%", "0.05 "};
    double share;
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        assert_true(text_parse_share(spellings[i], &share, NULL));
        assert_true(share == 0.05);
    }
    const char *bad[] = {"5", "%", "-5%", "5%%", "0,05", "nan", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(text_parse_share(bad[i], &share, NULL));
}

TEST(sizes_are_read_as_people_type_them)
{
    const char *spellings[] = {"10G", "10gb", "10 GB", "10GiB", "10gib ", "10240m", "10737418240B"};
    int64_t bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        assert_true(text_parse_size(spellings[i], &bytes, NULL));
        assert_int_equal(bytes, INT64_C(10) << 30);
    }
    const char *bad[] = {"G", "-1G", "1Q", "1iB", "1,5G", "100Mb", "100Mbit", "inf", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(text_parse_size(bad[i], &bytes, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terminal_controls_are_escaped_and_letters_kept),
        cmocka_unit_test(numbers_in_names_sort_by_value),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(durations_are_read_as_people_type_them),
        cmocka_unit_test(shares_are_read_as_people_type_them),
        cmocka_unit_test(sizes_are_read_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
