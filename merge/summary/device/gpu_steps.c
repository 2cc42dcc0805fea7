/* The breakdown of steps on GPUs. */
#include "common/parallel.h"
#include "merge/summary/device/gpu.h"
#include "merge/summary/device/sweep.h"

typedef struct {
    Summarizer *summarizer;
    size_t groups;
    /* The host's work and then each GPU's, each an array by group. */
    Work **works;
} Sweep;

static bool mentions_16_bits(const char *text, size_t size)
{
    static const char *const words[] = {"half",     "fp16",      "bf16",
                                        "bfloat16", "c10::Half", "c10::BFloat16"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (memmem(text, size, words[i], strlen(words[i])))
            return true;
    }
    return false;
}

TimeKind gpu_time_kind(const Summarizer *summarizer, const Plane *plane, const Event *event)
{
    switch (event_info(summarizer->grouping, event)->op_kind) {
    case OP_COPY_TO_DEVICE:
        return TIME_HOST_TO_DEVICE;
    case OP_COPY_TO_HOST:
        return TIME_DEVICE_TO_HOST;
    case OP_COPY_ON_DEVICE:
        return TIME_DEVICE_TO_DEVICE;
    default:
        break;
    }
    if (is_collective(summarizer, event))
        return TIME_COLLECTIVE;
    KnownStats stats;
    event_known_stats(summarizer->trace, plane, event, &stats);
    Wire shape = stats_text(&stats, STAT_SHAPE);
    const char *name = event_name(summarizer->trace, event);
    bool narrow = wire_done(&shape) ? mentions_16_bits(name, strlen(name))
                                    : mentions_16_bits((const char *)shape.at, wire_size(shape));
    return narrow ? TIME_COMPUTE_16 : TIME_COMPUTE_32;
}

static Work *gpu_work(const Sweep *sweep, const CoreSource *core)
{
    Work *work = g_new0(Work, sweep->groups);
    const Summarizer *summarizer = sweep->summarizer;
    const GpuUses *uses = &core->gpu_uses;
    g_autofree TimeKind *kinds = g_new(TimeKind, uses->all.count + 1);
    for (size_t i = 0; i < uses->all.count; i++)
        kinds[i] = gpu_time_kind(summarizer, core->plane, uses->all.at[i].example);
    VEC_EACH(line, &core->plane->lines) {
        if (line_is_derived(line))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            if (event->duration_ps && event->group != GROUP_NONE)
                work_add(&work[event->group], (Span){event->start_ps, event_end_ps(event)},
                         kinds[gpu_use_of(uses, summarizer->trace, event)]);
        }
    }
    works_flatten(work, sweep->groups);
    return work;
}

static void gather_work(void *context, size_t index)
{
    const Sweep *sweep = context;
    sweep->works[index] = index ? gpu_work(sweep, &sweep->summarizer->cores.at[index - 1])
                                : sweep_host_work(sweep->summarizer);
}

/* The host's extent is the step if the busiest GPU's work lies inside it. */
static bool host_contains_step(const Sweep *sweep, Work *const *devices, uint32_t id)
{
    const Group *group = &sweep->summarizer->grouping->groups.at[id];
    Span longest = {0};
    for (size_t i = 0; i < sweep->summarizer->cores.count; i++) {
        if (span_length(devices[i][id].hull) > span_length(longest))
            longest = devices[i][id].hull;
    }
    return group->start_ps <= longest.start_ps && longest.end_ps <= group->end_ps;
}

static void sweep_gpus(const Sweep *sweep)
{
    Summarizer *summarizer = sweep->summarizer;
    size_t cores = summarizer->cores.count;
    Work *host = sweep->works[0], **devices = sweep->works + 1;
    for (uint32_t id = 0; id < sweep->groups; id++) {
        const Group *group = &summarizer->grouping->groups.at[id];
        bool contained = host_contains_step(sweep, devices, id);
        for (size_t i = 0; group->is_step && i < cores; i++) {
            Work *work = &devices[i][id];
            Span span = contained ? (Span){group->start_ps, group->end_ps} : work->hull;
            /* Inferred steps leave no gaps: each begins where the last one's work ended. */
            if (!contained && summarizer->grouping->inferred_from && id && work[-1].spans.count)
                span.start_ps = work[-1].hull.end_ps;
            if (work->spans.count)
                sweep_step(summarizer, summarizer->cores.at[i].out, id, span, &host[id], work);
        }
    }
}

static Work join_groups(const Work *works, size_t groups)
{
    Work all = {0};
    for (const Work *work = works; work < works + groups; work++) {
        VEC_EACH(item, &work->spans)
            VEC_PUSH(&all.spans, *item);
        all.highest = MAX(all.highest, work->highest);
    }
    work_flatten(&all);
    return all;
}

/* A host that launches each op itself is ahead by any part of a step, and may fetch for the next.
 * So each step begins where the last one's work ended, and has all that went on until its own end.
 */
static void sweep_gpu_without_gaps(const Sweep *sweep, size_t core, const Work *host)
{
    Summarizer *summarizer = sweep->summarizer;
    const CoreSource *source = &summarizer->cores.at[core];
    const Work *own = sweep->works[1 + core];
    Work device = join_groups(own, sweep->groups);
    int64_t end_ps = INT64_MIN;
    for (uint32_t id = 0; id < sweep->groups; id++) {
        const Group *group = &summarizer->grouping->groups.at[id];
        if (!group->is_step || !own[id].spans.count)
            continue;
        bool was_busy = source->gpu_uses.active.start_ps < own[id].hull.start_ps;
        Span span = {end_ps != INT64_MIN ? end_ps
                     : was_busy          ? own[id].hull.start_ps
                                         : group->start_ps};
        end_ps = span.end_ps = MAX(MAX(own[id].hull.end_ps, group->end_ps), span.start_ps);
        Work host_part = work_during(host, span), device_part = work_during(&device, span);
        sweep_step(summarizer, source->out, id, span, &host_part, &device_part);
    }
    VEC_FREE(&device.spans);
}

static void sweep_gpus_without_gaps(const Sweep *sweep)
{
    Work host = join_groups(sweep->works[0], sweep->groups);
    for (size_t core = 0; core < sweep->summarizer->cores.count; core++)
        sweep_gpu_without_gaps(sweep, core, &host);
    VEC_FREE(&host.spans);
}

void gpu_measure_steps(Summarizer *summarizer)
{
    size_t count = 1 + summarizer->cores.count;
    g_autofree Work **works = g_new(Work *, count);
    Sweep sweep = {summarizer, summarizer->grouping->groups.count, works};
    if (!sweep.groups)
        return;
    parallel_for(count, summarizer->trace->threads, gather_work, &sweep);
    if (summarizer->grouping->direct_loop)
        sweep_gpus_without_gaps(&sweep);
    else
        sweep_gpus(&sweep);
    for (size_t i = 0; i < count; i++)
        works_free(works[i], sweep.groups);
}
