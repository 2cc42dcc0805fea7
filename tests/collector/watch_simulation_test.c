/* Watching, from beats to stored incidents, on the simulation's clock and network. */
#include "collector/services/services.h"
#include "tests/support/made_up_job.h"
#include "tests/support/sim.h"
#include "tests/support/testing.h"

enum { RANKS_PER_HOST = 3, STORMS = 40, AFTER_STORM_STEP = 80 };

/* The simulation's hosts, each with a part of the job. */
static struct {
    Sim *sim;
    SimCounts counts;
    ScratchDir *directory;
    Arena *arena;
    MadeUpJob job;
    MadeUpHost hosts[SIM_MAX_HOSTS];
    SimNode plain;
    GPtrArray *log;
} pod;

static MadeUpHost *host_of(const SimNode *node)
{
    return &pod.hosts[(const SimHost *)node - pod.sim->hosts];
}

static void start_host(SimNode *node)
{
    pod.plain.start(node);
    made_up_host_attach(host_of(node), ((SimHost *)node)->worker, pod.sim->now);
}

static void kill_host(SimNode *node)
{
    pod.plain.kill(node);
    watcher_free(host_of(node)->watcher);
}

static int64_t advance_host(SimNode *node)
{
    made_up_host_advance(host_of(node), pod.sim->now);
    return pod.plain.advance(node);
}

static void pod_begin(uint32_t seed, bool has_storm)
{
    static const CollectorService *const services[] = {&collector_watch_service, NULL};
    Sim *sim = pod.sim = sim_new(seed, has_storm, &pod.counts);
    pod.arena = arena_new();
    pod.log = g_ptr_array_new_with_free_func(g_free);
    sim->collector.services = services;
    sim->collector.service_directory = pod.directory = scratch_dir_new();
    made_up_job_init(&pod.job, sim->host_count * RANKS_PER_HOST, seed, (Instant){0, SIM_EPOCH});
    pod.job.culprit = seed % pod.job.world_size;
    pod.plain = sim->hosts[0].node;
    for (unsigned i = 0; i < sim->host_count; i++) {
        pod.hosts[i] = (MadeUpHost){&pod.job, i * RANKS_PER_HOST, RANKS_PER_HOST, .log = pod.log};
        /* The made-up times are on the collector's clock. */
        sim->hosts[i].clock_offset = 0;
        sim->hosts[i].drift = 0;
        sim->hosts[i].node.start = start_host;
        sim->hosts[i].node.kill = kill_host;
        sim->hosts[i].node.advance = advance_host;
    }
}

static void pod_end(void)
{
    sim_free(pod.sim);
    made_up_job_clear(&pod.job);
    scratch_dir_free(pod.directory);
    g_ptr_array_unref(pod.log);
    arena_free(pod.arena);
}

static const Podprof__IncidentList *incidents_after(int64_t seconds)
{
    sim_run_until(pod.sim, seconds * SECOND);
    g_autoptr(GError) error = NULL;
    const Podprof__IncidentList *list = incidents_load_all(
        pod.arena, arena_join(pod.arena, pod.directory, "/", WATCH_JOBS_FOLDER), "", &error);
    assert_null(error);
    return list;
}

static const Incident *the_incident_after(int64_t seconds, Podprof__Incident__Kind kind,
                                          const char *where)
{
    const Podprof__IncidentList *list = incidents_after(seconds);
    if (list->n_incidents != 1)
        fail_msg("seed %u gives %zu incidents", pod.sim->seed, list->n_incidents);
    const Incident *incident = list->incidents[0];
    unsigned culprit = pod.job.culprit;
    assert_int_equal(incident->kind, kind);
    assert_int_equal(incident->n_traces, 1);
    assert_string_equal(incident->traces[0], arena_printf(pod.arena, "node%u_rank%u",
                                                          culprit / RANKS_PER_HOST, culprit));
    assert_string_equal(incident->where, where);
    assert_int_equal(pod.log->len, 1);
    assert_contains((char *)pod.log->pdata[0], incident->text);
    return incident;
}

TEST(a_hang_is_explained_within_five_seconds_and_later_clears)
{
    pod_begin(4, false);
    pod.job.fault = FAULT_HANG;
    pod.job.fault_step = 100;
    pod.job.hang_ns = 90 * SECOND;
    assert_int_equal(incidents_after(50 + 59)->n_incidents, 0);
    assert_int_equal(
        the_incident_after(50 + 65, INCIDENT_KIND(HANG), MADE_UP_CULPRIT_LINE)->cleared_ns, 0);
    const Podprof__IncidentList *later = incidents_after(400);
    assert_int_equal(later->n_incidents, 1);
    assert_in_range(later->incidents[0]->cleared_ns - made_up_fault_ns(&pod.job), 90 * SECOND,
                    93 * SECOND);
    assert_contains((char *)pod.log->pdata[1], "has cleared");
    pod_end();
}

TEST(a_slowdown_of_a_fifth_is_noticed_within_fifty_steps_and_captured_once)
{
    pod_begin(5, false);
    pod.job.fault = FAULT_SLOWDOWN;
    pod.job.fault_step = 400;
    pod.job.slowdown = 0.2;
    const Incident *incident =
        the_incident_after(2000, INCIDENT_KIND(SLOWDOWN), MADE_UP_CULPRIT_LINE);
    assert_in_range(made_up_steps_by(&pod.job, incident->noticed_ns), 401, 450);
    assert_in_range(made_up_steps_by(&pod.job, incident->since_ns), 398, 402);
    assert_in_range(incident->step_time_ms, 590, 610);
    assert_in_range(incident->usual_step_time_ms, 495, 505);
    assert_non_null(sim_saved_manifest(pod.sim, pod.arena, incident->run));
    pod_end();
}

static double troubled_step_ms(MadeUpJob *job, int64_t step)
{
    double pauses = (step % 500 == 499 ? 30 : 0) + (step % 200 == 199 ? 10 : 0) + (step ? 0 : 200);
    double spike = g_rand_double(job->random) < 0.01 ? g_rand_double_range(job->random, 1, 4) : 0;
    return 100 * (made_up_noise(job->random, 0.10) + pauses + spike);
}

TEST(checkpoints_evaluation_spikes_and_noise_give_no_incident_in_100000_steps)
{
    pod_begin(6, false);
    pod.job.step_ms = troubled_step_ms;
    assert_int_equal(incidents_after(11500)->n_incidents, 0);
    assert_true(pod.job.step_ends->len > 100000);
    const Podprof__History *history = history_load(
        pod.arena, arena_join(pod.arena, pod.directory, "/jobs/", pod.sim->hosts[0].config.job),
        NULL);
    int64_t steps = 0;
    for (size_t i = 0; i < history->n_points; i++)
        steps += history->points[i]->steps;
    assert_int_equal(history->n_points, 1024);
    assert_in_range(steps, pod.job.step_ends->len - 200, pod.job.step_ends->len);
    pod_end();
}

static double runs_ahead_in_bursts(MadeUpJob *job, int64_t step)
{
    return (step % 10 == 9 ? 730 : 30) * made_up_noise(job->random, 0.02);
}

TEST(a_slowdown_is_found_under_async_dispatch)
{
    pod_begin(7, false);
    pod.job.step_ms = runs_ahead_in_bursts;
    pod.job.fault = FAULT_SLOWDOWN;
    pod.job.fault_step = 2000;
    pod.job.slowdown = 0.3;
    assert_in_range(
        the_incident_after(400, INCIDENT_KIND(SLOWDOWN), MADE_UP_CULPRIT_LINE)->step_time_ms, 125,
        135);
    pod_end();
}

TEST(killed_frozen_and_cut_off_daemons_raise_no_incident_and_miss_no_later_one)
{
    for (uint32_t seed = 1; seed <= STORMS; seed++) {
        pod_begin(seed, true);
        bool dies = seed % 2;
        pod.job.fault = dies ? FAULT_DEATH : FAULT_HANG;
        pod.job.fault_step = AFTER_STORM_STEP;
        pod.job.settings.hang_after_ms = 2000;
        assert_int_equal(incidents_after(AFTER_STORM_STEP / 2 - 1)->n_incidents, 0);
        the_incident_after(AFTER_STORM_STEP, dies ? INCIDENT_KIND(DEATH) : INCIDENT_KIND(HANG),
                           dies ? "" : MADE_UP_CULPRIT_LINE);
        pod_end();
    }
}

TEST(a_host_that_falls_silent_with_the_steps_is_named)
{
    pod_begin(4, false);
    pod.job.fault = FAULT_HANG;
    pod.job.fault_step = 100;
    sim_run_until(pod.sim, 50 * SECOND);
    pod.sim->hosts[1].node.cut_until = NEVER;
    const Podprof__IncidentList *list = incidents_after(120);
    assert_int_equal(list->n_incidents, 1);
    assert_int_equal(list->incidents[0]->n_traces, RANKS_PER_HOST);
    assert_contains(list->incidents[0]->text, "node1_rank5: its host fell silent");
    pod_end();
}

TEST(equal_stacks_name_nobody)
{
    pod_begin(4, false);
    pod.job.fault = FAULT_HANG;
    pod.job.fault_step = 100;
    pod.job.culprit = pod.job.world_size;
    const Podprof__IncidentList *list = incidents_after(120);
    assert_int_equal(list->n_incidents, 1);
    assert_int_equal(list->incidents[0]->n_traces, 0);
    assert_contains(list->incidents[0]->text, "All ranks have the same stack");
    pod_end();
}

static double slows_again_and_again(MadeUpJob *job, int64_t step)
{
    return (step % 1600 >= 1400 ? 800 : 500) * made_up_noise(job->random, 0.02);
}

TEST(automatic_captures_are_capped_on_disk)
{
    pod_begin(8, false);
    pod.job.step_ms = slows_again_and_again;
    const Podprof__IncidentList *list = incidents_after(7 * 860 + 100);
    assert_int_equal(list->n_incidents, 7);
    for (size_t i = 0; i < list->n_incidents; i++) {
        assert_true(list->incidents[i]->cleared_ns);
        assert_int_equal(!*list->incidents[i]->run, i < 2);
    }
    assert_int_equal(g_hash_table_size(pod.sim->collector.runs), 5 + pod.sim->operator_count);
    pod_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hang_is_explained_within_five_seconds_and_later_clears),
        cmocka_unit_test(a_slowdown_of_a_fifth_is_noticed_within_fifty_steps_and_captured_once),
        cmocka_unit_test(checkpoints_evaluation_spikes_and_noise_give_no_incident_in_100000_steps),
        cmocka_unit_test(a_slowdown_is_found_under_async_dispatch),
        cmocka_unit_test(killed_frozen_and_cut_off_daemons_raise_no_incident_and_miss_no_later_one),
        cmocka_unit_test(a_host_that_falls_silent_with_the_steps_is_named),
        cmocka_unit_test(equal_stacks_name_nobody),
        cmocka_unit_test(automatic_captures_are_capped_on_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
