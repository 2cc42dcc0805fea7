/* Random schedules of loss, duplication, delay, kills, freezes, cuts, full disks and deleted runs.
 *
 * PODPROF_SEED=N replays one schedule and prints its events; PODPROF_SCHEDULES=N runs more. */
#include "tests/support/sim.h"
#include "tests/support/testing.h"

#define PATIENCE (120 * SECOND)

#ifdef __SANITIZE_ADDRESS__
enum { SCHEDULES = 1000 };
#else
enum { SCHEDULES = 3000 };
#endif

static void run_to_the_end(Sim *sim)
{
    const char *problem;
    sim_run_until(sim, sim->calm_from);
    while ((problem = sim_outstanding(sim))) {
        if (sim->now > PATIENCE)
            fail_msg("seed %u: %s", sim->seed, problem);
        sim_run_until(sim, sim->now + SECOND);
    }
}

static unsigned number_from(const char *variable, unsigned fallback)
{
    return g_getenv(variable) ? strtoul(g_getenv(variable), NULL, 10) : fallback;
}

TEST(without_faults_everything_is_stored_and_starts_together)
{
    SimCounts counts = {0};
    g_autoptr(Sim) sim = sim_new(1, false, &counts);
    run_to_the_end(sim);
    assert_int_equal(counts.missing, 0);
    assert_int_equal(counts.stored,
                     sim->hosts[0].config.target_count + sim->hosts[1].config.target_count);
    g_autoptr(Arena) arena = arena_new();
    const Manifest *manifest = sim_saved_manifest(sim, arena, "operator0");
    g_autoptr(GList) traces = g_hash_table_get_values(sim->traces);
    for (GList *node = traces; node; node = node->next) {
        int64_t error = SIM_EPOCH + ((SimTrace *)node->data)->true_start - manifest->start_ns;
        assert_true(ABS(error) < 100 * MICROSECOND);
    }
}

TEST(every_trace_is_stored_intact_or_named_as_missing)
{
    unsigned first = number_from("PODPROF_SEED", 1);
    unsigned count = g_getenv("PODPROF_SEED") ? 1 : number_from("PODPROF_SCHEDULES", SCHEDULES);
    SimCounts counts = {0};
    for (unsigned seed = first; seed < first + count; seed++) {
        g_autoptr(Sim) sim = sim_new(seed, true, &counts);
        sim->verbose = count == 1;
        run_to_the_end(sim);
    }
    print_message("%u schedules: %u traces stored, %u named as missing; %u restarts, %u uploads "
                  "resumed, %u merges repeated, %u fetches, %u evictions, %u refused as busy, "
                  "%u cancelled, %u deleted, %u names reused, %u stalls of the collector, %u "
                  "merges during which files landed\n",
                  count, counts.stored, counts.missing, counts.restarts, counts.resumed,
                  counts.merged_again, counts.fetched, counts.evicted, counts.refused,
                  counts.cancelled, counts.deleted, counts.names_reused, counts.collector_stalls,
                  counts.landed_in_merge);
    if (count >= SCHEDULES)
        assert_true(counts.stored > count && counts.missing && counts.restarts && counts.resumed &&
                    counts.merged_again && counts.fetched && counts.evicted && counts.refused &&
                    counts.cancelled && counts.deleted && counts.names_reused &&
                    counts.collector_stalls && counts.landed_in_merge);
}

TEST(a_fetch_from_an_absent_host_outlives_the_collector)
{
    enum { SEED_THAT_DOES_SO = 10906 };
    SimCounts counts = {0};
    g_autoptr(Sim) sim = sim_new(SEED_THAT_DOES_SO, true, &counts);
    run_to_the_end(sim);
    assert_true(counts.fetched && counts.restarts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_faults_everything_is_stored_and_starts_together),
        cmocka_unit_test(every_trace_is_stored_intact_or_named_as_missing),
        cmocka_unit_test(a_fetch_from_an_absent_host_outlives_the_collector),
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
