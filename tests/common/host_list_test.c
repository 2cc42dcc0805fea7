#include "common/host_list.h"
#include "tests/support/testing.h"

TEST(ranges_expand_as_slurm_expands_them)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"a, b\nc", "a b c"},
        {"node[08-10,3],login", "node08 node09 node10 node3 login"},
        {"n[9-11].example", "n9.example n10.example n11.example"},
        {"r[1-2]g[0-1]", "r1g0 r1g1 r2g0 r2g1"},
        {"fe80::1", "fe80::1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) names = host_list_expand(cases[i][0], 5, NULL);
        g_autofree char *joined = g_strjoinv(" ", names);
        assert_string_equal(joined, cases[i][1]);
    }
}

TEST(bad_lists_are_refused_at_once)
{
    static const char *const lists[] = {
        "n[",
        "n]",
        "n[]",
        "n[1-]",
        "n[2-1]",
        "n[a]",
        "n[1,]",
        "n[[1]]",
        "n[1-6]",
        "n[1234567890]",
        "[0-999999999][0-999999999]",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(host_list_expand(lists[i], 5, &error));
        assert_true(g_error_matches(error, PODPROF_ERROR, ERROR_USAGE));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_expand_as_slurm_expands_them),
        cmocka_unit_test(bad_lists_are_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
