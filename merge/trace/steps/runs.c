#include "merge/trace/steps/runs.h"

#include "common/names.h"
#include "merge/trace/steps/group_stages.h"

typedef struct {
    Grouping *grouping;
    Names programs;
    Index positions;
} RunFinder;

Wire run_module_name(const Trace *trace, const Plane *plane, const RunChange *run)
{
    return stat_find(event_stats(trace, plane, &trace->events[run->event]), "hlo_module").text;
}

static Span span_of_ops(const Event *first, const Event *end)
{
    Span span = {first->start_ps, event_end_ps(first)};
    for (const Event *event = first; event != end; event++)
        span.end_ps =
            MAX(span.end_ps, event->flags & EVENT_HLO_OP ? event_end_ps(event) : INT64_MIN);
    return span;
}

static void find_on_line(RunFinder *finder, const Plane *plane, const Line *line)
{
    Grouping *grouping = finder->grouping;
    Trace *trace = grouping->trace;
    VEC_EACH(change, &line->run_changes) {
        uint32_t end = change == &VEC_LAST(&line->run_changes) ? line->end : change[1].event;
        Span span = span_of_ops(&trace->events[change->event], &trace->events[end]);
        Wire module = run_module_name(trace, plane, change);
        uint64_t program =
            names_intern(&finder->programs, trace->arena, module.at, wire_size(module));
        uint32_t device = cpu_device_of(change->device);
        uint32_t position = index_add(&finder->positions, change->run_id, program << 32 | device,
                                      grouping->runs.count);
        if (position == grouping->runs.count)
            VEC_PUSH(&grouping->runs,
                     (ProgramRun){span, finder->programs.texts.at[program], device});
        grouping->runs.at[position].span = span_hull(grouping->runs.at[position].span, span);
    }
}

static int compare_runs(const void *left, const void *right)
{
    const ProgramRun *a = left, *b = right;
    return COMPARE(a->span.start_ps, b->span.start_ps) ?: COMPARE(a->device, b->device) ?: strcmp(a->program, b->program);
}

void find_cpu_runs(Grouping *grouping)
{
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (plane_is_device(plane) && line->first < line->end)
                return;
        }
    }
    RunFinder finder = {grouping};
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (plane->kind == PLANE_HOST && (line->flags & EVENT_HLO_OP) && !line_is_derived(line))
                find_on_line(&finder, plane, line);
        }
    }
    VEC_SORT(&grouping->runs, compare_runs);
    names_clear(&finder.programs);
    index_clear(&finder.positions);
}
