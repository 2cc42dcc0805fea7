#include "merge/trace/steps/runs.h"

#include "common/names.h"
#include "merge/trace/steps/group_stages.h"

typedef struct {
    Grouping *grouping;
    Names programs;
    Index positions;
} RunFinder;

static void find_on_line(RunFinder *finder, const Plane *plane, const Line *line)
{
    Grouping *grouping = finder->grouping;
    RunCursor cursor = {0};
    uint32_t position = 0;
    LINE_EACH(event, grouping->trace, line) {
        Span span = {event->start_ps, event_end_ps(event)};
        if (run_cursor_move(&cursor, grouping, plane, event)) {
            uint64_t program = names_intern(&finder->programs, grouping->trace->arena,
                                            cursor.module.at, wire_size(cursor.module));
            position = index_add(&finder->positions, cursor.id, program << 32 | cursor.device,
                                 grouping->runs.count);
            if (position == grouping->runs.count)
                VEC_PUSH(&grouping->runs,
                         (ProgramRun){span, finder->programs.texts.at[program], cursor.device});
        }
        if (event->flags & EVENT_HLO_OP)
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
