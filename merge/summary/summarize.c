#include "common/file.h"
#include "merge/summary/device_model.h"
#include "merge/summary/summarizer.h"
#include "merge/summary/summary.h"

static bool has_events(const Plane *plane)
{
    VEC_EACH(line, &plane->lines) {
        if (line->first < line->end)
            return true;
    }
    return false;
}

static void add_core(Summarizer *summarizer, const Plane *plane)
{
    Podprof__Core *core = MESSAGE_ADD(summarizer->arena, summarizer->profile, cores, podprof__core);
    core->name = plane_is_device(plane) ? plane->name + strlen("/device:") : "CPU";
    core->ordinal = plane->ordinal;
    core->is_sparse_core = plane->kind == PLANE_SPARSE_CORE;
    VEC_PUSH(&summarizer->cores, (CoreSource){plane, core, tpu_ops_list(summarizer->trace, plane),
                                              gpu_uses_find(summarizer->trace, plane)});
}

static int compare_devices(const void *left, const void *right)
{
    const Plane *a = *(const Plane *const *)left, *b = *(const Plane *const *)right;
    return COMPARE(a->kind, b->kind) ?: COMPARE(a->ordinal, b->ordinal) ?: COMPARE(a, b);
}

static void find_cores(Summarizer *summarizer)
{
    Podprof__Profile *profile = summarizer->profile;
    VEC(const Plane *) devices = {0};
    VEC_EACH(plane, &summarizer->trace->planes) {
        if (plane->kind == PLANE_HOST && !has_events(summarizer->host))
            summarizer->host = plane;
        profile->device_count += plane->kind == PLANE_GPU || plane->kind == PLANE_TPU;
        if (plane_is_device(plane) && has_events(plane))
            VEC_PUSH(&devices, plane);
    }
    VEC_SORT(&devices, compare_devices);
    if (devices.count) {
        const Plane *first = devices.at[0];
        profile->hardware =
            first->kind == PLANE_GPU ? XPROF__HARDWARE_TYPE__GPU : XPROF__HARDWARE_TYPE__TPU;
        profile->device_type = device_model_name(summarizer->arena, first);
        summarizer->summary->perf_env = device_model_peaks(summarizer->arena, first);
        VEC_EACH(plane, &devices) {
            if (((*plane)->kind == PLANE_GPU) == (first->kind == PLANE_GPU))
                add_core(summarizer, *plane);
        }
    } else {
        profile->hardware = XPROF__HARDWARE_TYPE__CPU_ONLY;
        profile->device_type = "CPU";
        add_core(summarizer, summarizer->host);
    }
    VEC_FREE(&devices);
}

static void describe_trace(Summarizer *summarizer)
{
    const Trace *trace = summarizer->trace;
    Podprof__Profile *profile = summarizer->profile;
    profile->hostname = trace->hostname;
    profile->origin_ns = trace->origin_ns;
    profile->window_ps = trace->window_ps;
    profile->event_count = trace->event_count;
    VEC_EACH(text, &trace->errors)
        MESSAGE_APPEND(summarizer->arena, profile, errors, *text);
    VEC_EACH(text, &trace->warnings)
        MESSAGE_APPEND(summarizer->arena, profile, warnings, *text);
}

GBytes *summarize(GBytes *trace_contents, unsigned threads, GError **error)
{
    /* First, because it streams the file into the cache faster than the loader would. */
    uint64_t checksum = file_checksum(trace_contents);
    g_autoptr(Trace) trace = trace_read(trace_contents, threads, error);
    if (!trace)
        return NULL;
    g_autoptr(Grouping) grouping = trace_group(trace);
    const Plane no_host = {.name = ""};
    Podprof__Summary *summary = MESSAGE_NEW(trace->arena, podprof__summary);
    summary->trace_checksum = checksum;
    summary->profile = MESSAGE_NEW(trace->arena, podprof__profile);
    Summarizer summarizer = {trace,   grouping,         NULL,    trace->arena,
                             summary, summary->profile, &no_host};

    describe_trace(&summarizer);
    find_cores(&summarizer);
    g_autoptr(Programs) programs = summarizer.programs =
        programs_new(trace, trace->arena, summary->profile->hardware == XPROF__HARDWARE_TYPE__GPU);
    find_collective_types(&summarizer);
    summarize_steps(&summarizer);
    summarize_collectives(&summarizer);
    summarize_activities(&summarizer);
    summarize_host_ops(&summarizer);
    summarize_device_ops(&summarizer);
    summarize_kernels(&summarizer);
    summarize_functions(&summarizer);
    summarize_tf_data(&summarizer);
    programs_summarize(programs, summary);
    VEC_EACH(core, &summarizer.cores) {
        VEC_FREE(&core->tpu_ops);
        gpu_uses_clear(&core->gpu_uses);
    }
    VEC_FREE(&summarizer.cores);
    return summary_encode(summary);
}
