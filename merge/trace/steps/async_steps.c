/* Where a CPU's programs run after the host has gone on, the host's steps say only which number
 * each has. The steps are then made anew from the runs of the heaviest program that they launch. */
#include "merge/dialect/xla.h"
#include "merge/trace/steps/group_stages.h"

typedef struct {
    int64_t start_ps;
    uint32_t group;
} ProgramCall;

typedef struct {
    Span span;
    int64_t free_since_ps; /* when the last run of any program before it ended */
} AnchorRun;

typedef struct {
    Grouping *grouping;
    VEC(ProgramCall) calls;
    VEC(AnchorRun) runs;
    /* Runs are in the order of their calls, but this many were called before the window. */
    size_t early_runs;
} Anchor;

typedef struct {
    const char *program;
    double time_ps;
    uint32_t runs;
} ProgramTotal;

/* A program that runs in bursts, as an evaluation does, may be heavy too. So time counts only as
 * far as the runs are spread over the window. */
static const char *find_anchor_program(const Grouping *grouping)
{
    enum { SLICES = 16 };
    g_autofree ProgramTotal *totals = g_new0(ProgramTotal, grouping->runs.count + 1);
    g_auto(Index) positions = {0};
    g_auto(Index) seen = {0};
    int64_t first_ps = grouping->runs.at[0].span.start_ps;
    int64_t slice_ps = (VEC_LAST(&grouping->runs).span.start_ps - first_ps) / SLICES + 1;
    VEC_EACH(run, &grouping->runs) {
        uint32_t position = index_add(&positions, (uintptr_t)run->program, 0, positions.count);
        totals[position].program = run->program;
        size_t known = seen.count;
        index_add(&seen, position, (run->span.start_ps - first_ps) / slice_ps, 0);
        totals[position].time_ps += span_length(run->span);
        totals[position].runs += seen.count - known;
    }
    ProgramTotal best = {0};
    for (ProgramTotal *total = totals; total < totals + positions.count; total++) {
        total->time_ps *= total->runs;
        if (total->time_ps > best.time_ps)
            best = *total;
    }
    return best.program;
}

static void list_runs(Anchor *anchor, const char *program)
{
    int64_t free_since_ps = INT64_MIN;
    uint32_t device = UINT32_MAX;
    VEC_EACH(run, &anchor->grouping->runs)
        device = run->program == program ? MIN(device, run->device) : device;
    VEC_EACH(run, &anchor->grouping->runs) {
        if (run->device != device)
            continue;
        if (run->program == program)
            VEC_PUSH(&anchor->runs, (AnchorRun){run->span, MIN(free_since_ps, run->span.start_ps)});
        free_since_ps = MAX(free_since_ps, run->span.end_ps);
    }
}

static void list_calls(Anchor *anchor, const Line *line, const char *program)
{
    const Trace *trace = anchor->grouping->trace;
    for (uint32_t i = line->first; i < line->end;) {
        const Event *event = &trace->events[i];
        bool is_call = event_info(anchor->grouping, event)->meaning == MEANING_JIT_CALL;
        if (is_call && xla_call_runs_module(event_name(trace, event), program))
            VEC_PUSH(&anchor->calls, (ProgramCall){event->start_ps, event->group});
        i = is_call ? event->after : i + 1;
    }
}

static int compare_calls(const void *left, const void *right)
{
    const ProgramCall *a = left, *b = right;
    return COMPARE(a->start_ps, b->start_ps) ?: COMPARE(a->group, b->group);
}

/* The fewest that let no run start before its call. */
static size_t count_early_runs(const Anchor *anchor)
{
    size_t early = 0;
    for (size_t call = 0; call < anchor->calls.count; call++) {
        while (call + early < anchor->runs.count &&
               anchor->runs.at[call + early].span.start_ps < anchor->calls.at[call].start_ps)
            early++;
    }
    return early;
}

/* A host that waits for each step does so before its marker ends. */
static bool host_runs_ahead(const Anchor *anchor)
{
    size_t late = 0, compared = 0;
    for (size_t i = 0; i < anchor->calls.count && i + anchor->early_runs < anchor->runs.count;
         i++) {
        uint32_t group = anchor->calls.at[i].group;
        if (group == GROUP_NONE)
            continue;
        compared++;
        late += anchor->runs.at[i + anchor->early_runs].span.end_ps >
                anchor->grouping->groups.at[group].end_ps;
    }
    return late * 2 > compared;
}

/* The step of a run whose call has no marker in the window, `distance` steps from one that has. */
static Group unmarked_step(const Grouping *grouping, const Group *known, int64_t distance)
{
    Group step = {.has_number = known->has_number,
                  .number = (int64_t)((uint64_t)known->number + distance),
                  .is_step = true};
    const char *space = known->name && known->has_number ? strrchr(known->name, ' ') : NULL;
    if (space)
        step.name = arena_printf(grouping->trace->arena, "%.*s %" G_GINT64_FORMAT,
                                 (int)(space - known->name), known->name, step.number);
    return step;
}

typedef struct {
    Group step;
    size_t first_run, run_count;
} NewStep;

typedef VEC(NewStep) NewSteps;

static NewSteps list_marked_steps(const Anchor *anchor)
{
    NewSteps steps = {0};
    uint32_t last_group = GROUP_NONE;
    for (size_t i = 0; i < anchor->calls.count; i++) {
        uint32_t group = anchor->calls.at[i].group;
        if (group != GROUP_NONE && group != last_group)
            VEC_PUSH(&steps, (NewStep){anchor->grouping->groups.at[group], i + anchor->early_runs});
        if (group != GROUP_NONE)
            VEC_LAST(&steps).run_count++;
        last_group = group;
    }
    return steps;
}

/* The window's first run may have lost its beginning, so it starts no step. */
static void add_step(const Anchor *anchor, Group step, size_t first_run, size_t end_run)
{
    if (end_run >= anchor->runs.count || anchor->runs.at[first_run].free_since_ps == INT64_MIN)
        return;
    step.marker_start_ps = step.start_ps;
    step.start_ps = anchor->runs.at[first_run].free_since_ps;
    step.end_ps = anchor->runs.at[end_run].free_since_ps;
    group_add(anchor->grouping, step);
}

static void replace_steps(const Anchor *anchor)
{
    Grouping *grouping = anchor->grouping;
    NewSteps steps = list_marked_steps(anchor);
    grouping->groups.count = 0;
    const NewStep *first = &steps.at[0];
    for (size_t back = first->first_run / first->run_count; back; back--) {
        size_t run = first->first_run - back * first->run_count;
        add_step(anchor, unmarked_step(grouping, &first->step, -(int64_t)back), run,
                 run + first->run_count);
    }
    VEC_EACH(step, &steps)
        add_step(anchor, step->step, step->first_run,
                 step == &VEC_LAST(&steps) ? step->first_run + step->run_count : step[1].first_run);
    VEC_FREE(&steps);
}

static void group_by_time(G_GNUC_UNUSED Trace *trace, G_GNUC_UNUSED const Plane *plane, Line *line,
                          void *context)
{
    const Grouping *grouping = context;
    size_t next = 0;
    LINE_EACH(event, trace, line) {
        while (next < grouping->groups.count && grouping->groups.at[next].end_ps <= event->start_ps)
            next++;
        bool in_step = next < grouping->groups.count && !line->prepares_input &&
                       grouping->groups.at[next].start_ps <= event->start_ps;
        event->group = in_step ? next : GROUP_NONE;
    }
}

void follow_async_steps(Grouping *grouping)
{
    const char *program =
        grouping->runs.count && grouping->groups.count ? find_anchor_program(grouping) : NULL;
    if (!program)
        return;
    Anchor anchor = {grouping};
    list_runs(&anchor, program);
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (line->meanings & MEANING_BIT(MEANING_JIT_CALL))
                list_calls(&anchor, line, program);
        }
    }
    VEC_SORT(&anchor.calls, compare_calls);
    anchor.early_runs = count_early_runs(&anchor);
    grouping->steps_follow_runs = host_runs_ahead(&anchor);
    if (grouping->steps_follow_runs) {
        replace_steps(&anchor);
        trace_each_line(grouping->trace, group_by_time, grouping);
    }
    VEC_FREE(&anchor.calls);
    VEC_FREE(&anchor.runs);
}
