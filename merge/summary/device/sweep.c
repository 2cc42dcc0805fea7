#include "merge/summary/device/sweep.h"

#include "merge/summary/device/device_kind.h"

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
    if (!summarizer->device->runs_on_host && (launches || info->meaning == MEANING_EXECUTOR))
        return TIME_KERNEL_LAUNCH;
    return info->meaning == MEANING_INPUT_WAIT ? TIME_HOST_WAIT_INPUT : TIME_HOST_COMPUTE;
}

/* The TimeKind of one type's events: of those that launch work on a GPU, and of the others. */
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
        kinds[i] = summarizer->device->runs_on_host && summarizer->collective_types[i]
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

/* On a CPU, XLA's ops often run after the step that launched them, and links often fail to lead
 * from a step to its collectives. So time places both. */
static void add_to_overlapped_steps(const Grouping *grouping, Work *host, Span span, TimeKind kind)
{
    const Group *groups = grouping->groups.at;
    size_t begun = groups_begun_by(grouping, span.start_ps);
    for (size_t i = begun ? begun - 1 : 0;
         i < grouping->groups.count && groups[i].start_ps < span.end_ps; i++) {
        if (groups[i].end_ps > span.start_ps)
            work_add(&host[i], span, kind);
    }
}

static bool lies_in_own_step(const Grouping *grouping, const Event *event)
{
    const Group *group = event->group == GROUP_NONE ? NULL : &grouping->groups.at[event->group];
    return group && group->start_ps <= event->start_ps && event_end_ps(event) <= group->end_ps;
}

Work *sweep_host_work(const Summarizer *summarizer)
{
    Work *work = g_new0(Work, summarizer->grouping->groups.count);
    g_autofree HostKinds *kinds = list_host_kinds(summarizer);
    uint8_t collective_flag = summarizer->device->runs_on_host ? EVENT_COLLECTIVE : 0;
    uint8_t op_flag = summarizer->device->runs_on_host ? EVENT_HLO_OP : 0;
    VEC_EACH(line, &summarizer->host->lines) {
        if (line_is_derived(line))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            if (!event->duration_ps ||
                event_info(summarizer->grouping, event)->meaning == MEANING_COLLECTIVE)
                continue;
            Span span = {event->start_ps, event_end_ps(event)};
            TimeKind kind = event->flags & EVENT_CORRELATED ? kinds[event->type].launching
                                                            : kinds[event->type].plain;
            if (kind == TIME_COLLECTIVE || (event->flags & collective_flag))
                add_to_overlapped_steps(summarizer->grouping, work, span, TIME_COLLECTIVE);
            else if ((event->flags & op_flag) && !lies_in_own_step(summarizer->grouping, event))
                add_to_overlapped_steps(summarizer->grouping, work, span, kind);
            else if (kind != TIME_UNKNOWN && event->group != GROUP_NONE &&
                     !is_step_marker(summarizer->grouping, event))
                work_add(&work[event->group], span, kind);
        }
    }
    VEC_EACH(wait, &summarizer->grouping->collective_waits) {
        if (span_length(wait->span) > 0)
            add_to_overlapped_steps(summarizer->grouping, work, wait->span, TIME_COLLECTIVE);
    }
    VEC_EACH(compile, &summarizer->grouping->compiles) {
        if (compile->event->group != GROUP_NONE)
            work_add(&work[compile->event->group], compile->span, TIME_COMPILE);
    }
    works_flatten(work, summarizer->grouping->groups.count);
    return work;
}

void sweep_step(Summarizer *summarizer, Podprof__Core *core, uint32_t group, Span span,
                const Work *host, const Work *device)
{
    int64_t time_ps[TIME_KIND_COUNT] = {0};
    work_total(host, device ?: &(Work){0}, span, time_ps);
    int64_t compute_ps = device ? time_ps[TIME_COMPUTE_32] + time_ps[TIME_COMPUTE_16]
                                : time_ps[TIME_HOST_COMPUTE] + time_ps[TIME_COMPILE];
    if (span_length(span) > 0 && compute_ps + time_ps[TIME_COLLECTIVE] > 0)
        memcpy(add_core_step(summarizer, core, group, span)->time_ps, time_ps, sizeof time_ps);
}
