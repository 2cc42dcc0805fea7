/* A TPU core marks its own steps, on a Steps line or by the programs that it runs. */
#include "merge/trace/stats.h"
#include "merge/trace/steps/cadence.h"
#include "merge/trace/steps/group_stages.h"

static const Line *find_filled_line(const Plane *plane, const char *tensor_core_name,
                                    const char *sparse_core_name)
{
    if (plane->kind != PLANE_TPU && plane->kind != PLANE_SPARSE_CORE)
        return NULL;
    const Line *line =
        plane_find_line(plane, plane->kind == PLANE_TPU ? tensor_core_name : sparse_core_name);
    return line && line->first < line->end ? line : NULL;
}

static const Line *step_line(const Plane *plane)
{
    return find_filled_line(plane, "Steps", "Sparse Core Steps");
}

const Line *tpu_module_line(const Plane *plane)
{
    return find_filled_line(plane, "XLA Modules", "Sparse Core Modules");
}

const Line *tpu_op_line(const Plane *plane)
{
    return find_filled_line(plane, "XLA Ops", "Sparse Core Ops");
}

const Line *tpu_marker_line(const Plane *plane)
{
    return step_line(plane) ?: tpu_module_line(plane);
}

/* A step belongs where the first program inside it does. Returns whether any marker has a group. */
static bool adopt_groups_of_programs(Trace *trace, const Plane *plane)
{
    const Line *markers = tpu_marker_line(plane), *modules = tpu_module_line(plane);
    uint32_t next = modules ? modules->first : 0;
    bool any = false;
    LINE_EACH(step, trace, markers) {
        for (; modules && next < modules->end && trace->events[next].start_ps < event_end_ps(step);
             next++) {
            if (step->group == GROUP_NONE && trace->events[next].start_ps >= step->start_ps)
                step->group = trace->events[next].group;
        }
        any |= step->group != GROUP_NONE;
    }
    return any;
}

typedef VEC(Event *) Markers;

/* All the events of the core's marker line, or only those of one name. */
static Markers list_markers(const Trace *trace, const Plane *plane, const char *name)
{
    Markers markers = {0};
    LINE_EACH(event, trace, tpu_marker_line(plane)) {
        if (!name || g_str_equal(event_name(trace, event), name))
            VEC_PUSH(&markers, event);
    }
    return markers;
}

static int64_t end_distance(const Event *a, const Event *b)
{
    return ABS(event_end_ps(a) - event_end_ps(b));
}

/* Cores that saw as many steps as the lead saw the same ones; others match by their ends. */
static void follow_lead(const Markers *lead, Markers *markers)
{
    size_t at = 0;
    for (size_t i = 0; i < markers->count; i++) {
        Event *marker = markers->at[i];
        while (at + 1 < lead->count &&
               end_distance(lead->at[at + 1], marker) < end_distance(lead->at[at], marker))
            at++;
        if (markers->count == lead->count)
            marker->group = lead->at[i]->group;
        else if (end_distance(lead->at[at], marker) <= lead->at[at]->duration_ps / 2)
            marker->group = lead->at[at]->group;
    }
}

static const char *repeating_program(Grouping *grouping, const Plane *plane)
{
    g_auto(Cadences) cadences = {0};
    const Line *line = tpu_module_line(plane);
    LINE_EACH(event, grouping->trace, line)
        cadences_add(&cadences, line, event);
    const Cadence *best = cadences_best(&cadences, REGULAR);
    grouping->most_launches = cadences.most_repeats;
    grouping->inferred_from = best ? grouping->trace->types.at[best->type].name : NULL;
    return grouping->inferred_from;
}

static void group_by_device(Grouping *grouping, const Plane *lead_plane)
{
    Trace *trace = grouping->trace;
    groups_discard(grouping);
    const char *program = step_line(lead_plane) ? NULL : repeating_program(grouping, lead_plane);
    if (!step_line(lead_plane) && !program)
        return;
    Markers lead = list_markers(trace, lead_plane, program);
    VEC_EACH(marker, &lead) {
        Stat number = stat_find(event_stats(trace, lead_plane, *marker), "step_num");
        (*marker)->group = group_add(
            grouping, (Group){.has_number = number.kind, .number = number.bits, .is_step = true});
    }
    VEC_EACH(plane, &trace->planes) {
        if (plane == lead_plane || !tpu_marker_line(plane) || !lead.count)
            continue;
        Markers markers = list_markers(trace, plane, program);
        follow_lead(&lead, &markers);
        VEC_FREE(&markers);
    }
    VEC_FREE(&lead);
}

/* The host does not launch a SparseCore's work: a TensorCore does, during one of its steps. */
static void group_offloaded_work(Trace *trace, const Plane *lead, const Plane *sparse_core)
{
    const Line *steps = tpu_marker_line(lead);
    const Event *step = trace->events + steps->first, *last = trace->events + steps->end - 1;
    LINE_EACH(marker, trace, tpu_marker_line(sparse_core)) {
        while (step != last && event_end_ps(step) <= marker->start_ps)
            step++;
        if (marker->group == GROUP_NONE && step->start_ps < event_end_ps(marker) &&
            marker->start_ps < event_end_ps(step))
            marker->group = step->group;
    }
}

void group_tpu_steps(Grouping *grouping)
{
    const Plane *lead = NULL;
    bool linked = false;
    VEC_EACH(plane, &grouping->trace->planes) {
        if (!tpu_marker_line(plane))
            continue;
        linked |= adopt_groups_of_programs(grouping->trace, plane);
        if (!lead && plane->kind == PLANE_TPU)
            lead = plane;
    }
    /* The device's own rhythm is better evidence than what was inferred on the host. */
    if (lead && (!linked || grouping->inferred_from))
        group_by_device(grouping, lead);
    VEC_EACH(plane, &grouping->trace->planes) {
        if (lead && plane->kind == PLANE_SPARSE_CORE && tpu_marker_line(plane))
            group_offloaded_work(grouping->trace, lead, plane);
    }
}
