#include <unistd.h>

#include "common/file.h"
#include "proto/beats.h"
#include "tests/support/testing.h"
#include "worker/ranks/ranks.h"

static bool exit_outlives_scan(RanksDuty duty)
{
    g_autofree char *job_dir = g_dir_make_tmp(NULL, NULL);
    g_autofree char *folder = g_build_filename(job_dir, BEATS_FOLDER, NULL);
    g_autofree char *link = g_build_filename(folder, "4321", NULL);
    g_autofree char *exit_link = g_strconcat(link, ".exit", NULL);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    assert_int_equal(symlink("gone", link), 0);
    assert_int_equal(symlink("-9", exit_link), 0);
    Ranks *ranks = ranks_open(job_dir, duty);
    assert_int_equal(ranks_scan(ranks)->len, 0);
    ranks_close(ranks);
    bool is_there = g_file_test(exit_link, G_FILE_TEST_IS_SYMLINK);
    file_remove_tree(job_dir);
    return is_there;
}

TEST(a_reader_that_missed_a_rank_leaves_its_exit_to_the_one_that_tidies)
{
    assert_true(exit_outlives_scan(RANKS_ONLY_READ));
    assert_false(exit_outlives_scan(RANKS_TIDY));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_that_missed_a_rank_leaves_its_exit_to_the_one_that_tidies)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
