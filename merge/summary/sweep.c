/* The breakdown of steps on CPUs and GPUs. Each moment goes to the highest kind of work that is
 * under way on the core or its host, and what is left is unknown time. */
#include "merge/summary/summarizer.h"

typedef struct {
    Span span;
    TimeKind kind;
} Slice;

/* One group's work on the host, or on one GPU. */
typedef struct {
    VEC(Slice) slices;
    Span hull;
} Work;

typedef struct {
    int64_t time_ps;
    TimeKind kind;
    int change;
} Boundary;

typedef struct {
    Summarizer *summarizer;
    size_t groups;
    VEC(Boundary) boundaries;
} Sweep;

/* Most events lie inside the one before them, and add nothing. */
static void add_slice(Work *work, Span span, TimeKind kind)
{
    Slice *last = work->slices.count ? &VEC_LAST(&work->slices) : NULL;
    if (last && span.start_ps >= last->span.start_ps && span.end_ps <= last->span.end_ps &&
        kind <= last->kind)
        return;
    work->hull = last ? span_hull(work->hull, span) : span;
    VEC_PUSH(&work->slices, (Slice){span, kind});
}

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
    if (info->op.kind == OP_COPY_TO_DEVICE ||
        (info->op.kind == OP_TENSORFLOW && g_str_has_prefix(info->op.type, "InfeedEnqueue")))
        return TIME_HOST_TO_DEVICE;
    if (info->op.kind == OP_COPY_ON_HOST)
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
            add_slice(&host[i], span, TIME_COLLECTIVE);
    }
}

static Work *gather_work(const Sweep *sweep, const Plane *plane)
{
    const Summarizer *summarizer = sweep->summarizer;
    bool on_gpu = plane->kind == PLANE_GPU, on_cpu = runs_on_cpu(summarizer);
    Work *work = g_new0(Work, sweep->groups);
    VEC_EACH(line, &plane->lines) {
        if (line_is_derived(line))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            Span span = {event->start_ps, event_end_ps(event)};
            if (!event->duration_ps)
                continue;
            if (on_cpu && is_collective(summarizer, event)) {
                add_to_overlapped_steps(sweep, work, span);
            } else if (event->group != GROUP_NONE) {
                TimeKind kind = on_gpu ? gpu_time_kind(summarizer, plane, event)
                                       : host_time_kind(summarizer, event);
                if (kind != TIME_UNKNOWN)
                    add_slice(&work[event->group], span, kind);
            }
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

static void add_boundaries(Sweep *sweep, const Work *work)
{
    VEC_EACH(slice, &work->slices) {
        VEC_PUSH(&sweep->boundaries, (Boundary){slice->span.start_ps, slice->kind, 1});
        VEC_PUSH(&sweep->boundaries, (Boundary){slice->span.end_ps, slice->kind, -1});
    }
}

static int compare_boundaries(const void *left, const void *right)
{
    return COMPARE(((const Boundary *)left)->time_ps, ((const Boundary *)right)->time_ps);
}

/* Sums the time inside `span` by kind. Returns a bit for each kind that ever came out on top. */
static unsigned sweep_boundaries(Sweep *sweep, Span span, int64_t *time_ps)
{
    VEC_SORT(&sweep->boundaries, compare_boundaries);
    int open[TIME_KIND_COUNT] = {0};
    unsigned open_kinds = 0, seen = 0;
    int64_t since_ps = 0;
    time_ps[TIME_UNKNOWN] = span_length(span);
    VEC_EACH(boundary, &sweep->boundaries) {
        if (open_kinds && boundary->time_ps > since_ps) {
            TimeKind top = g_bit_storage(open_kinds) - 1;
            int64_t inside = MIN(boundary->time_ps, span.end_ps) - MAX(since_ps, span.start_ps);
            time_ps[top] += MAX(inside, 0);
            time_ps[TIME_UNKNOWN] -= MAX(inside, 0);
            seen |= 1u << top;
        }
        since_ps = boundary->time_ps;
        open[boundary->kind] += boundary->change;
        open_kinds &= ~(1u << boundary->kind);
        open_kinds |= (unsigned)(open[boundary->kind] > 0) << boundary->kind;
    }
    sweep->boundaries.count = 0;
    return seen;
}

/* A step is well formed if it takes time and the core computes or communicates in it. */
static void sweep_step(Sweep *sweep, Podprof__Core *core, uint32_t group, Span span,
                       const Work *host, const Work *device)
{
    unsigned real_work =
        1u << TIME_COLLECTIVE |
        (device ? 1u << TIME_COMPUTE_32 | 1u << TIME_COMPUTE_16 : 1u << TIME_HOST_COMPUTE);
    int64_t time_ps[TIME_KIND_COUNT] = {0};
    add_boundaries(sweep, host);
    if (device)
        add_boundaries(sweep, device);
    if ((sweep_boundaries(sweep, span, time_ps) & real_work) && span_length(span) > 0)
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

static void sweep_gpus(Sweep *sweep, const Work *host)
{
    Summarizer *summarizer = sweep->summarizer;
    size_t cores = summarizer->cores.count;
    g_autofree Work **devices = g_new(Work *, cores);
    for (size_t i = 0; i < cores; i++)
        devices[i] = gather_work(sweep, summarizer->cores.at[i].plane);
    for (uint32_t id = 0; id < sweep->groups; id++) {
        const Group *group = &summarizer->grouping->groups.at[id];
        bool contained = host_contains_step(sweep, devices, id);
        for (size_t i = 0; group->is_step && i < cores; i++) {
            const Work *work = &devices[i][id];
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
    Work *host = gather_work(&sweep, summarizer->host);
    if (!runs_on_cpu(summarizer))
        sweep_gpus(&sweep, host);
    for (uint32_t id = 0; runs_on_cpu(summarizer) && id < sweep.groups; id++) {
        const Group *group = &summarizer->grouping->groups.at[id];
        if (group->is_step)
            sweep_step(&sweep, summarizer->cores.at[0].out, id,
                       (Span){group->start_ps, group->end_ps}, &host[id], NULL);
    }
    free_work(&sweep, host);
    VEC_FREE(&sweep.boundaries);
}
