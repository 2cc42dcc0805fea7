/* The breakdown of steps on CPUs and GPUs. Each moment goes to the highest kind of work that is
 * under way on the core or its host, and what is left is unknown time. */
#include "merge/summary/slices.h"
#include "merge/summary/summarizer.h"

typedef struct {
    Summarizer *summarizer;
    size_t groups;
} Sweep;

/* TIME_UNKNOWN for events that only mark or wrap other work. */
static TimeKind host_time_kind(const Summarizer *summarizer, const Event *event)
{
    const TypeInfo *info = event_info(summarizer->grouping, event);
    const Group *group = &summarizer->grouping->groups.at[event->group];
    bool is_marker = (event->flags & EVENT_MARKED) && event->start_ps == group->start_ps &&
                     event_end_ps(event) == group->end_ps;
    if (is_marker || info->role == ROLE_STEP_NAME || info->role == ROLE_WRAPPER ||
        info->role == ROLE_EAGER_EXECUTE || info->role == ROLE_FUNCTION_RUN)
        return TIME_UNKNOWN;
    if (info->op_kind == OP_COPY_TO_DEVICE || info->role == ROLE_INFEED)
        return TIME_HOST_TO_DEVICE;
    if (info->op_kind == OP_COPY_ON_HOST)
        return TIME_HOST_TO_HOST;
    if (!runs_on_cpu(summarizer) &&
        ((event->flags & EVENT_CORRELATED) || info->role == ROLE_EXECUTOR))
        return TIME_KERNEL_LAUNCH;
    return info->role == ROLE_GET_NEXT ? TIME_HOST_WAIT_INPUT : TIME_HOST_COMPUTE;
}

/* On a CPU, links often fail to lead from a step to its collectives, so time places them. */
static void add_to_overlapped_steps(const Sweep *sweep, Work *host, Span span)
{
    const Group *groups = sweep->summarizer->grouping->groups.at;
    size_t begun = groups_begun_by(sweep->summarizer->grouping, span.start_ps);
    for (size_t i = begun ? begun - 1 : 0; i < sweep->groups && groups[i].start_ps < span.end_ps;
         i++) {
        if (groups[i].end_ps > span.start_ps)
            work_add(&host[i], span, TIME_COLLECTIVE);
    }
}

static Work *gather_host_work(const Sweep *sweep)
{
    const Summarizer *summarizer = sweep->summarizer;
    bool on_cpu = runs_on_cpu(summarizer);
    Work *work = g_new0(Work, sweep->groups);
    VEC_EACH(line, &summarizer->host->lines) {
        if (line_is_derived(line))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            Span span = {event->start_ps, event_end_ps(event)};
            if (!event->duration_ps)
                continue;
            if (on_cpu && is_collective(summarizer, event)) {
                add_to_overlapped_steps(sweep, work, span);
            } else if (event->group != GROUP_NONE) {
                TimeKind kind = host_time_kind(summarizer, event);
                if (kind != TIME_UNKNOWN)
                    work_add(&work[event->group], span, kind);
            }
        }
    }
    return work;
}

static Work *gather_gpu_work(const Sweep *sweep, const CoreSource *core)
{
    const Summarizer *summarizer = sweep->summarizer;
    const GpuUses *uses = &core->gpu_uses;
    g_autofree TimeKind *kinds = g_new(TimeKind, uses->all.count + 1);
    for (size_t i = 0; i < uses->all.count; i++)
        kinds[i] = gpu_time_kind(summarizer, core->plane, uses->all.at[i].example);
    Work *work = g_new0(Work, sweep->groups);
    VEC_EACH(line, &core->plane->lines) {
        if (line_is_derived(line))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            if (event->duration_ps && event->group != GROUP_NONE)
                work_add(&work[event->group], (Span){event->start_ps, event_end_ps(event)},
                         kinds[gpu_use_of(uses, summarizer->trace, event)]);
        }
    }
    return work;
}

static void free_work(const Sweep *sweep, Work *work)
{
    for (size_t i = 0; work && i < sweep->groups; i++)
        VEC_FREE(&work[i].slices);
    g_free(work);
}

/* A step is well formed if the core computes or communicates in it. `device` is NULL on CPUs. */
static void sweep_step(const Sweep *sweep, Podprof__Core *core, uint32_t group, Span span,
                       const Work *host, Work *device)
{
    int64_t time_ps[TIME_KIND_COUNT] = {0};
    if (device)
        work_flatten(device);
    work_total(host, device ?: &(Work){0}, span, time_ps);
    int64_t compute_ps =
        device ? time_ps[TIME_COMPUTE_32] + time_ps[TIME_COMPUTE_16] : time_ps[TIME_HOST_COMPUTE];
    if (span_length(span) > 0 && compute_ps + time_ps[TIME_COLLECTIVE] > 0)
        memcpy(add_core_step(sweep->summarizer, core, group, span)->time_ps, time_ps,
               sizeof time_ps);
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

static void sweep_gpus(const Sweep *sweep, const Work *host)
{
    Summarizer *summarizer = sweep->summarizer;
    size_t cores = summarizer->cores.count;
    g_autofree Work **devices = g_new(Work *, cores);
    for (size_t i = 0; i < cores; i++)
        devices[i] = gather_gpu_work(sweep, &summarizer->cores.at[i]);
    for (uint32_t id = 0; id < sweep->groups; id++) {
        const Group *group = &summarizer->grouping->groups.at[id];
        bool contained = host_contains_step(sweep, devices, id);
        for (size_t i = 0; group->is_step && i < cores; i++) {
            Work *work = &devices[i][id];
            Span span = contained ? (Span){group->start_ps, group->end_ps} : work->hull;
            /* Inferred steps leave no gaps: each begins where the last one's work ended. */
            if (!contained && summarizer->grouping->inferred_from && id && work[-1].slices.count)
                span.start_ps = work[-1].hull.end_ps;
            if (work->slices.count)
                sweep_step(sweep, summarizer->cores.at[i].out, id, span, &host[id], work);
        }
    }
    for (size_t i = 0; i < cores; i++)
        free_work(sweep, devices[i]);
}

void sweep_steps(Summarizer *summarizer)
{
    Sweep sweep = {summarizer, summarizer->grouping->groups.count};
    if (!sweep.groups)
        return;
    Work *host = gather_host_work(&sweep);
    for (size_t id = 0; id < sweep.groups; id++)
        work_flatten(&host[id]);
    if (!runs_on_cpu(summarizer))
        sweep_gpus(&sweep, host);
    for (uint32_t id = 0; runs_on_cpu(summarizer) && id < sweep.groups; id++) {
        const Group *group = &summarizer->grouping->groups.at[id];
        if (group->is_step)
            sweep_step(&sweep, summarizer->cores.at[0].out, id,
                       (Span){group->start_ps, group->end_ps}, &host[id], NULL);
    }
    free_work(&sweep, host);
}
