#include "merge/trace/stats.h"
#include "merge/trace/steps/group_stages.h"

/* Marks an event, or returns false to keep the walk out of it. */
typedef bool Visit(const Grouping *grouping, Event *event, uint32_t value);

static inline __attribute__((always_inline)) void walk(Grouping *grouping, uint32_t root,
                                                       Visit *visit, uint32_t value)
{
    Event *events = grouping->trace->events;
    VEC_PUSH(&grouping->pending, root);
    while (grouping->pending.count) {
        uint32_t top = grouping->pending.at[--grouping->pending.count];
        for (uint32_t i = top; i < events[top].after;) {
            Event *event = &events[i];
            EVENTS_PREFETCH_AFTER(event);
            /* A pool thread may run another step's executor; only its own link says whose. */
            bool foreign = (event->flags & EVENT_ASYNC) ||
                           (event_info(grouping, event)->meaning == MEANING_EXECUTOR &&
                            (event->flags & EVENT_CONSUMER) &&
                            event_info(grouping, &events[top])->meaning == MEANING_REGION_START);
            if ((i != top && foreign) || !visit(grouping, event, value)) {
                i = event->after;
                continue;
            }
            EVENT_LIST_EACH(link, &grouping->links, grouping->first_link[i]) {
                __builtin_prefetch(&events[link->event]);
                __builtin_prefetch(&grouping->first_link[link->event]);
                VEC_PUSH(&grouping->pending, link->event);
            }
            i++;
        }
    }
}

static bool visit_for_group(G_GNUC_UNUSED const Grouping *grouping, Event *event, uint32_t group)
{
    if (event->group != GROUP_NONE)
        return false;
    event->group = group;
    return true;
}

void group_spread(Grouping *grouping, uint32_t root, uint32_t group)
{
    if (group != GROUP_NONE)
        walk(grouping, root, visit_for_group, group);
}

uint32_t group_add(Grouping *grouping, Group group)
{
    if (grouping->groups.count == GROUP_NONE)
        return GROUP_NONE;
    VEC_PUSH(&grouping->groups, group);
    return grouping->groups.count - 1;
}

static void ungroup_line(Trace *trace, G_GNUC_UNUSED const Plane *plane, Line *line,
                         G_GNUC_UNUSED void *context)
{
    LINE_EACH(event, trace, line)
        event->group = GROUP_NONE;
}

void groups_discard(Grouping *grouping)
{
    if (grouping->groups.count)
        trace_each_line(grouping->trace, ungroup_line, NULL);
    grouping->groups.count = 0;
    grouping->inferred_from = NULL;
}

/* The nearest EagerExecute above an event decides whether it is eager. */
static bool visit_for_eager(const Grouping *grouping, Event *event, uint32_t root)
{
    if ((event->flags & EVENT_EAGER) ||
        (event_info(grouping, event)->meaning == MEANING_EAGER_EXECUTE &&
         event != &grouping->trace->events[root]))
        return false;
    event->flags |= EVENT_EAGER;
    if (event_info(grouping, event)->op_kind == OP_TENSORFLOW)
        grouping->trace->events[root].flags &= ~EVENT_EAGER;
    return true;
}

static void mark_eager_line(Grouping *grouping, const Plane *plane, const Line *line)
{
    for (uint32_t i = line->first; i < line->end; i++) {
        const Event *event = &grouping->trace->events[i];
        if (event_info(grouping, event)->meaning != MEANING_EAGER_EXECUTE)
            continue;
        KnownStats stats;
        event_known_stats(grouping->trace, plane, event, &stats);
        if (stats_have(&stats, STAT_IS_FUNC) && !stats.bits[STAT_IS_FUNC])
            walk(grouping, i, visit_for_eager, i);
    }
}

size_t groups_begun_by(const Grouping *grouping, int64_t time_ps)
{
    size_t low = 0, high = grouping->groups.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (grouping->groups.at[middle].start_ps <= time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* ROCm records a thread's launches on a line of their own, where nothing contains them. */
static void group_stray_launches(Grouping *grouping, const Line *line)
{
    for (uint32_t i = line->first; i < line->end; i = grouping->trace->events[i].after) {
        const Event *event = &grouping->trace->events[i];
        if (!(event->flags & EVENT_CORRELATED) || event->group != GROUP_NONE)
            continue;
        size_t begun = groups_begun_by(grouping, event->start_ps);
        if (begun && event->start_ps < grouping->groups.at[begun - 1].end_ps)
            group_spread(grouping, i, begun - 1);
    }
}

static void group_on_host(Grouping *grouping)
{
    if (grouping->trace->grouped && group_by_recorded_ids(grouping))
        return;
    if (!group_by_markers(grouping) && !group_by_direct_loop(grouping) &&
        !group_by_inference(grouping))
        return;
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (plane->kind != PLANE_HOST || line->prepares_input)
                continue;
            if (grouping->direct_loop)
                group_line_by_time(grouping, line);
            else if (line->flags & EVENT_CORRELATED)
                group_stray_launches(grouping, line);
        }
    }
}

static void find_input_threads(Trace *trace)
{
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines)
            line->prepares_input =
                plane->kind == PLANE_HOST && dialects_is_input_thread(line->name);
    }
}

static bool has_device(const Trace *trace)
{
    bool any = false;
    VEC_EACH(plane, &trace->planes)
        any |= plane_is_device(plane);
    return any;
}

Grouping *trace_group(Trace *trace)
{
    Grouping *grouping = g_new0(Grouping, 1);
    grouping->trace = trace;
    grouping->types = trace->type_infos;
    grouping->ops = trace->type_ops;
    find_input_threads(trace);
    nest_events(grouping);
    find_loader_waits(grouping);
    find_direct_loop(grouping);
    find_collective_waits(grouping);
    find_compiles(grouping);
    link_events(grouping);
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (line->meanings & MEANING_BIT(MEANING_EAGER_EXECUTE))
                mark_eager_line(grouping, plane, line);
        }
    }
    group_on_host(grouping);
    group_tpu_steps(grouping);
    stretch_async_ops(grouping);
    find_cpu_runs(grouping);
    follow_async_steps(grouping);
    /* Bursts that the host waits for, launch by launch, are no training loop. */
    if (grouping->launches_in_bursts && !grouping->steps_follow_runs && !has_device(trace))
        groups_discard(grouping);
    VEC_FREE(&grouping->links);
    g_clear_pointer(&grouping->first_link, g_free);
    VEC_FREE(&grouping->pending);
    return grouping;
}

void grouping_free(Grouping *grouping)
{
    VEC_FREE(&grouping->groups);
    VEC_FREE(&grouping->compiles);
    VEC_FREE(&grouping->runs);
    VEC_FREE(&grouping->collective_waits);
    g_free(grouping);
}
