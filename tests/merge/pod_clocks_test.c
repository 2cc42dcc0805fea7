#include "tests/support/testing.h"

#include "tests/support/pod_builder.h"

static void assert_clock(const Pod *pod, size_t trace, ClockSource source, int64_t offset_ms)
{
    assert_int_equal(pod->traces.at[trace].clock, source);
    assert_int_equal(pod->traces.at[trace].clock_offset_ns, offset_ms * 1000000);
}

TEST(clocks_that_agree_are_left_alone)
{
    g_autoptr(Pod) pod = test_pod_of(*state, HOSTS({2, 10}, {0, 10}));
    assert_clock(pod, 0, CLOCK_ASSUMED, 0);
    assert_clock(pod, 1, CLOCK_ASSUMED, 0);
    assert_int_equal(pod->traces.at[0].shift_ps, job_step_start_ps(2));
    assert_int_equal(pod->traces.at[1].shift_ps, 0);
    assert_int_equal(pod->origin_ns, pod->traces.at[1].profile->origin_ns);
}

TEST(a_measured_offset_is_taken_out)
{
    g_autoptr(Pod) pod = test_pod_of(*state, HOSTS({0, 10, .clock_ms = 8000, .measured = true},
                                                   {3, 10, .clock_ms = -500, .measured = true}));
    assert_clock(pod, 0, CLOCK_MEASURED, 8000);
    assert_clock(pod, 1, CLOCK_MEASURED, -500);
    assert_int_equal(pod->traces.at[0].shift_ps, 0);
    assert_int_equal(pod->traces.at[1].shift_ps, job_step_start_ps(3));
}

TEST(ids_numbers_or_uneven_steps_each_give_an_offset_of_many_steps)
{
    const TestHost kinds[] = {
        {.launch_ids = true, .even = true}, {.numbered = true, .even = true}, {.even = false}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        for (int64_t clock_ms = -730; clock_ms < 1000; clock_ms += 365) {
            TestHost hosts[] = {kinds[i], kinds[i]};
            hosts[0].count = hosts[1].count = 12;
            hosts[1].first = 2;
            hosts[1].clock_ms = clock_ms;
            g_autoptr(Pod) pod = test_pod_of(*state, hosts, 2);
            assert_clock(pod, 1, clock_ms ? CLOCK_ESTIMATED : CLOCK_ASSUMED, clock_ms);
            assert_int_equal(pod->traces.at[0].shift_ps, 0);
            assert_int_equal(pod->traces.at[1].shift_ps,
                             kinds[i].even ? 200 * MS : job_step_start_ps(2));
            assert_false(pod->launch_pairing_ambiguous);
        }
    }
}

TEST(with_none_of_those_the_nearest_launch_is_taken_and_the_doubt_is_said)
{
    g_autoptr(Pod) pod =
        test_pod_of(*state, HOSTS({0, 12, .even = true}, {0, 12, .even = true, .clock_ms = 230}));
    assert_clock(pod, 1, CLOCK_ESTIMATED, 30);
    assert_true(pod->launch_pairing_ambiguous);
    assert_contains(pod->warnings.at[0], "ambiguous");
}

TEST(on_cpus_a_millisecond_between_the_ends_is_no_offset)
{
    for (int cpu = 0; cpu < 2; cpu++) {
        g_autoptr(Pod) pod =
            test_pod_of(*state, HOSTS({0, 10, .cpu = cpu}, {0, 10, .cpu = cpu, .clock_ms = 1}));
        assert_clock(pod, 1, cpu ? CLOCK_ASSUMED : CLOCK_ESTIMATED, cpu ? 0 : 1);
    }
}

TEST(hosts_that_drift_apart_have_no_offset)
{
    TestTrace *traces =
        test_traces(*state, HOSTS({0, 10, .launch_ids = true}, {0, 10, .launch_ids = true}));
    Podprof__Core *core = traces[1].summary->profile->cores[0];
    for (size_t i = 0; i < core->n_launches; i++)
        core->launches[i]->end_ps += (int64_t)(500 + 20 * i) * MS;
    g_autoptr(Pod) pod = test_pod(*state, traces, 2);
    assert_clock(pod, 1, CLOCK_ASSUMED, 0);
}

TEST(a_trace_without_a_time_begins_with_the_earliest)
{
    TestTrace *traces = test_traces(*state, HOSTS({4, 5}, {1, 5}, {9, 5, .no_launches = true}));
    traces[2].summary->profile->origin_ns = 0;
    g_autoptr(Pod) pod = test_pod(*state, traces, 3);
    assert_int_equal(pod->origin_ns, pod->traces.at[1].profile->origin_ns);
    assert_int_equal(pod->traces.at[2].shift_ps, 0);
}

TEST(a_clock_that_is_years_off_overflows_nothing)
{
    const int64_t year_ms = INT64_C(365) * 24 * 3600 * 1000;
    g_autoptr(Pod) pod = test_pod_of(
        *state, HOSTS({0, 5, .no_launches = true}, {0, 5, 10 * year_ms, .no_launches = true}));
    assert_true(pod->traces.at[1].shift_ps > job_step_start_ps(5));
    assert_true(pod->traces.at[1].steps_unpaired);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(clocks_that_agree_are_left_alone),
        ARENA_TEST(a_measured_offset_is_taken_out),
        ARENA_TEST(ids_numbers_or_uneven_steps_each_give_an_offset_of_many_steps),
        ARENA_TEST(with_none_of_those_the_nearest_launch_is_taken_and_the_doubt_is_said),
        ARENA_TEST(on_cpus_a_millisecond_between_the_ends_is_no_offset),
        ARENA_TEST(hosts_that_drift_apart_have_no_offset),
        ARENA_TEST(a_trace_without_a_time_begins_with_the_earliest),
        ARENA_TEST(a_clock_that_is_years_off_overflows_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
