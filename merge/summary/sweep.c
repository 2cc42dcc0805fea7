/* The breakdown of steps on CPUs and GPUs. Each moment goes to the highest kind of work that is
 * under way on the core or its host, and what is left is unknown time. */
#include "common/parallel.h"
#include "merge/summary/summarizer.h"
#include "merge/summary/work.h"

typedef struct {
    Summarizer *summarizer;
    size_t groups;
    /* By group: the host's work, and then each GPU's. */
    Work **works;
} Sweep;

/* TIME_UNKNOWN for events that only mark or wrap other work. */
static TimeKind host_time_kind(const Summarizer *summarizer, const TypeInfo *info, bool launches)
{
    if ((MEANING_BIT(info->meaning) & STEP_MEANINGS) || info->meaning == MEANING_WRAPPER ||
        info->meaning == MEANING_EAGER_EXECUTE || info->meaning == MEANING_FUNCTION_RUN)
        return TIME_UNKNOWN;
    if (info->op_kind == OP_COPY_TO_DEVICE || info->meaning == MEANING_INFEED)
        return TIME_HOST_TO_DEVICE;
    if (info->op_kind == OP_COPY_ON_HOST)
        return TIME_HOST_TO_HOST;
    if (!runs_on_cpu(summarizer) && (launches || info->meaning == MEANING_EXECUTOR))
        return TIME_KERNEL_LAUNCH;
    return info->meaning == MEANING_INPUT_WAIT ? TIME_HOST_WAIT_INPUT : TIME_HOST_COMPUTE;
}

/* The TimeKinds of one type's events. */
typedef struct {
    uint8_t plain, launching;
} HostKinds;

static HostKinds *list_host_kinds(const Summarizer *summarizer)
{
    /* A plane's events have its own types, or the unnamed one, which comes before them. */
    size_t count = MAX(summarizer->host->end_type, 1);
    HostKinds *kinds = g_new(HostKinds, count);
    for (size_t i = 0; i < count; i = MAX(i + 1, summarizer->host->first_type)) {
        const TypeInfo *info = &summarizer->grouping->types[i];
        kinds[i] = runs_on_cpu(summarizer) && summarizer->collective_types[i]
                       ? (HostKinds){TIME_COLLECTIVE, TIME_COLLECTIVE}
                       : (HostKinds){host_time_kind(summarizer, info, false),
                                     host_time_kind(summarizer, info, true)};
    }
    return kinds;
}

static bool is_step_marker(const Grouping *grouping, const Event *event)
{
    const Group *group = &grouping->groups.at[event->group];
    return (event->flags & EVENT_MARKED) && event->start_ps == group->start_ps &&
           event_end_ps(event) == group->end_ps;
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

static void gather_host_work(const Sweep *sweep, Work *work)
{
    const Summarizer *summarizer = sweep->summarizer;
    g_autofree HostKinds *kinds = list_host_kinds(summarizer);
    uint8_t collective_flag = runs_on_cpu(summarizer) ? EVENT_COLLECTIVE : 0;
    VEC_EACH(line, &summarizer->host->lines) {
        if (line_is_derived(line))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            if (!event->duration_ps)
                continue;
            Span span = {event->start_ps, event_end_ps(event)};
            TimeKind kind = event->flags & EVENT_CORRELATED ? kinds[event->type].launching
                                                            : kinds[event->type].plain;
            if (kind == TIME_COLLECTIVE || (event->flags & collective_flag))
                add_to_overlapped_steps(sweep, work, span);
            else if (kind != TIME_UNKNOWN && event->group != GROUP_NONE &&
                     !is_step_marker(summarizer->grouping, event))
                work_add(&work[event->group], span, kind);
        }
    }
}

static void gather_gpu_work(const Sweep *sweep, const CoreSource *core, Work *work)
{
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
}

static void gather_work(void *context, size_t index)
{
    const Sweep *sweep = context;
    Work *work = sweep->works[index] = g_new0(Work, sweep->groups);
    if (index)
        gather_gpu_work(sweep, &sweep->summarizer->cores.at[index - 1], work);
    else
        gather_host_work(sweep, work);
    for (size_t id = 0; id < sweep->groups; id++)
        work_flatten(&work[id]);
}

static void free_work(const Sweep *sweep, Work *work)
{
    for (size_t i = 0; i < sweep->groups; i++)
        VEC_FREE(&work[i].spans);
    g_free(work);
}

/* A step is well formed if the core computes or communicates in it. `device` is NULL on CPUs. */
static void sweep_step(const Sweep *sweep, Podprof__Core *core, uint32_t group, Span span,
                       const Work *host, const Work *device)
{
    int64_t time_ps[TIME_KIND_COUNT] = {0};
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
                sweep_step(sweep, summarizer->cores.at[i].out, id, span, &host[id], work);
        }
    }
}

void sweep_steps(Summarizer *summarizer)
{
    size_t count = 1 + (runs_on_cpu(summarizer) ? 0 : summarizer->cores.count);
    g_autofree Work **works = g_new(Work *, count);
    Sweep sweep = {summarizer, summarizer->grouping->groups.count, works};
    if (!sweep.groups)
        return;
    parallel_for(count, summarizer->trace->threads, gather_work, &sweep);
    if (!runs_on_cpu(summarizer))
        sweep_gpus(&sweep);
    for (uint32_t id = 0; runs_on_cpu(summarizer) && id < sweep.groups; id++) {
        const Group *group = &summarizer->grouping->groups.at[id];
        if (group->is_step)
            sweep_step(&sweep, summarizer->cores.at[0].out, id,
                       (Span){group->start_ps, group->end_ps}, &works[0][id], NULL);
    }
    for (size_t i = 0; i < count; i++)
        free_work(&sweep, works[i]);
}
