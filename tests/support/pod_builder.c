#include "tests/support/pod_builder.h"

#include "merge/pod/stages.h"
#include "proto/message.h"

#define JOB_START_NS INT64_C(1700000000000000000)

enum { NS_PER_MS = 1000000, PS_PER_NS = 1000 };

int64_t job_step_start_ps(int step)
{
    int64_t start_ms = 0;
    for (int i = 0; i < step; i++)
        start_ms += 100 + i * i * i % 17;
    return start_ms * MS;
}

static int64_t start_ps(const TestHost *host, int step)
{
    return host->even ? 100 * MS * step : job_step_start_ps(step);
}

static void add_step(Arena *arena, const TestHost *host, Podprof__Profile *profile, int index)
{
    int step = host->first + index;
    MESSAGE_ADD(arena, profile, steps, podprof__step);
    profile->steps[index]->number = host->numbered ? step + host->renumbered : index;

    Podprof__Core *core = profile->cores[0];
    Podprof__CoreStep *cell = MESSAGE_ADD(arena, core, steps, podprof__core_step);
    cell->step = index;
    cell->begin_ps = start_ps(host, step) - start_ps(host, host->first);
    cell->duration_ps = start_ps(host, step + 1) - start_ps(host, step);
    if (host->no_launches)
        return;
    Podprof__Launch *launch = MESSAGE_ADD(arena, core, launches, podprof__launch);
    launch->module = "train";
    launch->id = host->launch_ids ? step : index;
    launch->step = index;
    launch->end_ps = cell->begin_ps + cell->duration_ps;
}

static Podprof__Summary *summary_of(Arena *arena, const TestHost *host)
{
    Podprof__Summary *summary = MESSAGE_NEW(arena, podprof__summary);
    summary->host_ops = MESSAGE_NEW(arena, xprof__op_metrics_db);
    summary->device_ops = MESSAGE_NEW(arena, xprof__op_metrics_db);
    Podprof__Profile *profile = summary->profile = MESSAGE_NEW(arena, podprof__profile);
    profile->origin_ns =
        JOB_START_NS + start_ps(host, host->first) / PS_PER_NS + host->clock_ms * NS_PER_MS;
    profile->window_ps = start_ps(host, host->first + host->count) - start_ps(host, host->first);
    profile->hardware = host->cpu ? XPROF__HARDWARE_TYPE__CPU_ONLY : XPROF__HARDWARE_TYPE__GPU;
    profile->step_source = PODPROF__PROFILE__STEP_SOURCE__MARKED;
    profile->user_numbered = host->numbered;
    profile->global_launch_ids = host->launch_ids;
    MESSAGE_ADD(arena, profile, cores, podprof__core);
    for (int i = 0; i < host->count; i++)
        add_step(arena, host, profile, i);
    return summary;
}

TestTrace *test_traces(Arena *arena, const TestHost *hosts, size_t count)
{
    TestTrace *traces = arena_array(arena, TestTrace, count);
    for (size_t i = 0; i < count; i++) {
        traces[i] = (TestTrace){{arena_printf(arena, "host%zu", i)}, summary_of(arena, &hosts[i])};
        if (hosts[i].measured) {
            Podprof__TraceRecord *record = MESSAGE_NEW(arena, podprof__trace_record);
            record->clock_offset_ns = hosts[i].clock_ms * NS_PER_MS;
            record->clock_bound_ns = NS_PER_MS;
            traces[i].input.record = record;
        }
    }
    return traces;
}

Pod *test_pod(Arena *arena, const TestTrace *traces, size_t count)
{
    Pod *pod = g_new0(Pod, 1);
    pod->arena = arena_new();
    pod->inputs = arena_array(arena, Inputs, 1);
    for (size_t i = 0; i < count; i++)
        pod_fold(pod, &traces[i].input, traces[i].summary);
    pod_finish_folding(pod);
    pod_set_clocks(pod);
    pod_match_launches(pod);
    pod_pair_steps(pod);
    pod_diagnose(pod);
    return pod;
}

Pod *test_pod_of(Arena *arena, const TestHost *hosts, size_t count)
{
    return test_pod(arena, test_traces(arena, hosts, count), count);
}
