#include "tests/support/testing.h"

#include "tests/support/pod_builder.h"

/* "7:01 8:1" says that cores 0 and 1 have step 7, and only core 1 has step 8. */
static void assert_steps(const Pod *pod, Pairing pairing, const char *expected)
{
    g_autoptr(GString) text = g_string_new("");
    VEC_EACH(step, &pod->steps) {
        g_string_append_printf(text, " %u:", step->number);
        VEC_EACH(cell, &step->cells)
            g_string_append_printf(text, "%u", cell->core);
    }
    assert_string_equal(g_strchug(text->str), expected);
    assert_int_equal(pod->step_pairing, pairing);
}

/* In the same notation, with each meeting's place in the pod's steps. */
static void assert_meetings(const Pod *pod, Pairing pairing, const char *expected)
{
    g_autoptr(GString) text = g_string_new("");
    VEC_EACH(meeting, &pod->meetings) {
        g_string_append_printf(text, " %u:", meeting->step);
        for (uint32_t i = meeting->first; i < meeting->end; i++)
            g_string_append_printf(text, "%u", pod->participants.at[i].core);
    }
    assert_string_equal(g_strchug(text->str), expected);
    assert_int_equal(pod->launch_pairing, pairing);
}

TEST(launch_ids_pair_steps_whatever_the_clocks_and_numbers_say)
{
    g_autoptr(Pod) pod = test_pod_of(
        *state, HOSTS({5, 3, .launch_ids = true, .numbered = true},
                      {6, 3, 9000, .launch_ids = true, .numbered = true, .renumbered = -1}));
    assert_steps(pod, PAIRED_BY_LAUNCH_ID, "0:0 1:01 2:01 3:1");
    assert_meetings(pod, PAIRED_BY_LAUNCH_ID, "0:0 1:01 2:01 3:1");
}

TEST(the_users_numbers_pair_steps_and_are_kept)
{
    g_autoptr(Pod) pod =
        test_pod_of(*state, HOSTS({7, 3, .numbered = true, .no_launches = true},
                                  {8, 3, 90, .numbered = true, .no_launches = true}));
    assert_steps(pod, PAIRED_BY_NUMBER, "7:0 8:01 9:01 10:1");
}

TEST(unnumbered_steps_pair_by_corrected_time)
{
    for (int no_launches = 0; no_launches < 2; no_launches++) {
        g_autoptr(Pod) pod =
            test_pod_of(*state, HOSTS({1, 3, .measured = true, .no_launches = no_launches},
                                      {0, 3, 5000, .measured = true, .no_launches = no_launches},
                                      {2, 4, -170, .measured = true, .no_launches = no_launches}));
        assert_steps(pod, PAIRED_BY_TIME, "0:1 1:01 2:012 3:02 4:2 5:2");
    }
}

TEST(measured_time_beats_numbers_that_count_from_different_starts)
{
    g_autoptr(Pod) pod =
        test_pod_of(*state, HOSTS({0, 4, .measured = true, .numbered = true},
                                  {0, 4, .measured = true, .numbered = true, .renumbered = 2}));
    assert_steps(pod, PAIRED_BY_TIME, "0:01 1:01 2:01 3:01");
}

TEST(equal_numbers_at_different_times_pair_with_a_warning)
{
    g_autoptr(Pod) pod =
        test_pod_of(*state, HOSTS({0, 2, .numbered = true, .no_launches = true},
                                  {0, 2, 60000, .numbered = true, .no_launches = true}));
    assert_steps(pod, PAIRED_BY_NUMBER, "0:01 1:01");
    assert_int_equal(pod->warnings.count, 1);
    assert_contains(pod->warnings.at[0], "host1: its steps are paired by number, but");
}

TEST(steps_that_share_nothing_are_listed_apart)
{
    for (int numbered = 0; numbered < 2; numbered++) {
        g_autoptr(Pod) pod =
            test_pod_of(*state, HOSTS({0, 2, .numbered = numbered, .no_launches = true},
                                      {50, 2, .numbered = numbered, .no_launches = true}));
        assert_steps(pod, PAIRED_NOTHING, numbered ? "0:0 1:0 50:1 51:1" : "0:0 1:0 2:1 3:1");
        assert_int_equal(pod->warnings.count, 1);
        assert_contains(pod->warnings.at[0], "host1: its steps share no launch");
    }
}

TEST(numbers_that_do_not_fit_32_bits_give_way_to_positions)
{
    const int64_t firsts[] = {-1, UINT32_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(firsts); i++) {
        TestHost host = {0, 2, .numbered = true, .renumbered = firsts[i]};
        g_autoptr(Pod) pod = test_pod_of(*state, HOSTS(host, host));
        assert_steps(pod, PAIRED_BY_NUMBER, "0:01 1:01");
    }
}

TEST(hosts_without_steps_or_devices_are_named_and_spoil_nothing)
{
    g_autoptr(Pod) pod =
        test_pod_of(*state, HOSTS({0, 0}, {0, 9, .cpu = true}, {0, 2}, {0, 0}, {0, 2}));
    assert_int_equal(pod->cores.count, 4);
    assert_steps(pod, PAIRED_BY_TIME, "0:13 1:13");
    assert_int_equal(pod->warnings.count, 2);
    assert_contains(pod->warnings.at[0], "host0, host3: no steps");
    assert_contains(pod->warnings.at[1], "host1: it has no device trace");
}

TEST(ids_are_used_only_if_they_hold_on_every_host)
{
    g_autoptr(Pod) pod = test_pod_of(*state, HOSTS({0, 3, .launch_ids = true}, {1, 2}));
    assert_meetings(pod, PAIRED_BY_TIME, "0:0 1:01 2:01");
}

TEST(launches_of_different_programs_never_meet)
{
    TestTrace *traces = test_traces(*state, HOSTS({0, 3}, {0, 3}));
    traces[1].summary->profile->cores[0]->launches[1]->module = "evaluate";
    g_autoptr(Pod) pod = test_pod(*state, traces, 2);
    assert_meetings(pod, PAIRED_BY_TIME, "0:01 1:0 1:1 2:01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(launch_ids_pair_steps_whatever_the_clocks_and_numbers_say),
        ARENA_TEST(the_users_numbers_pair_steps_and_are_kept),
        ARENA_TEST(unnumbered_steps_pair_by_corrected_time),
        ARENA_TEST(measured_time_beats_numbers_that_count_from_different_starts),
        ARENA_TEST(equal_numbers_at_different_times_pair_with_a_warning),
        ARENA_TEST(steps_that_share_nothing_are_listed_apart),
        ARENA_TEST(numbers_that_do_not_fit_32_bits_give_way_to_positions),
        ARENA_TEST(hosts_without_steps_or_devices_are_named_and_spoil_nothing),
        ARENA_TEST(ids_are_used_only_if_they_hold_on_every_host),
        ARENA_TEST(launches_of_different_programs_never_meet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
