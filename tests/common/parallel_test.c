#include "tests/support/testing.h"

#include <sched.h>

#include "common/parallel.h"

static void count_call(void *calls, size_t index)
{
    g_atomic_int_inc((int *)calls + index);
}

TEST(each_index_runs_once)
{
    enum { JOBS = 1000 };
    for (unsigned threads = 0; threads < 9; threads++) {
        int calls[JOBS + 1] = {0};
        parallel_for(0, threads, count_call, calls);
        parallel_for(JOBS, threads, count_call, calls);
        for (int i = 0; i <= JOBS; i++)
            assert_int_equal(calls[i], i < JOBS);
    }
}

TEST(only_the_cores_allowed_count)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(parallel_cores(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_index_runs_once),
        cmocka_unit_test(only_the_cores_allowed_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
