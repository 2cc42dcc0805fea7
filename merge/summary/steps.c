/* From groups to the trace's list of steps: which are kept, their numbers, or why there are none.
 */
#include "common/text.h"
#include "merge/summary/device/device_kind.h"

Podprof__CoreStep *add_core_step(Summarizer *summarizer, Podprof__Core *core, uint32_t group,
                                 Span span)
{
    Podprof__CoreStep *step = MESSAGE_ADD(summarizer->arena, core, steps, podprof__core_step);
    step->step = group;
    step->begin_ps = span.start_ps;
    step->duration_ps = span.end_ps - span.start_ps;
    step->n_time_ps = TIME_KIND_COUNT;
    step->time_ps = arena_array(summarizer->arena, int64_t, TIME_KIND_COUNT);
    return step;
}

static bool numbers_rise(const Summarizer *summarizer)
{
    const Group *previous = NULL;
    for (size_t i = 0; i < summarizer->grouping->groups.count; i++) {
        const Group *group = &summarizer->grouping->groups.at[i];
        if (summarizer->step_of_group[i] == INDEX_NONE)
            continue;
        if (!group->has_number || (previous && group->number <= previous->number))
            return false;
        previous = group;
    }
    return previous;
}

/* Without the user's numbers, a malformed step still takes one, so that gaps show. */
static void list_steps(Summarizer *summarizer, const Span *spans)
{
    Podprof__Profile *profile = summarizer->profile;
    profile->user_numbered = numbers_rise(summarizer);
    int64_t ordinal = 0;
    for (size_t i = 0; i < summarizer->grouping->groups.count; i++) {
        const Group *group = &summarizer->grouping->groups.at[i];
        if (summarizer->step_of_group[i] != INDEX_NONE) {
            summarizer->step_of_group[i] = profile->n_steps;
            summarizer->step_spans[profile->n_steps] =
                group->end_ps > group->start_ps ? (Span){group->start_ps, group->end_ps} : spans[i];
            Podprof__Step *step = MESSAGE_ADD(summarizer->arena, profile, steps, podprof__step);
            step->number = profile->user_numbered ? group->number : ordinal;
            step->name = group->name ?: "";
            step->host_begin_ps =
                summarizer->grouping->steps_follow_runs ? group->marker_start_ps : group->start_ps;
        } else if (group->is_step && !summarizer->grouping->inferred_from) {
            profile->malformed_steps++;
        }
        ordinal += profile->n_steps && group->is_step;
    }
}

static char *reason_for_no_steps(const Summarizer *summarizer)
{
    Arena *arena = summarizer->arena;
    uint32_t malformed = summarizer->profile->malformed_steps;
    uint32_t launches = summarizer->grouping->most_launches;
    if (!summarizer->trace->event_count)
        return "it holds no events; the job was idle or stuck for the whole window";
    if (malformed)
        return arena_printf(arena, "its %u marked step%s ran no work %s", malformed,
                            plural(malformed), summarizer->device->no_work_advice);
    if (summarizer->grouping->inferred_from)
        return "its repeating launches ran no work on a device within the window; capture for "
               "longer";
    if (summarizer->grouping->direct_loop)
        return "its window holds no ProfilerStep, and not two steps of an optimizer or two batches "
               "of a DataLoader; capture for longer";
    if (launches > 3)
        return "nothing marks its steps, and no program repeats regularly; annotate the steps";
    return arena_printf(
        arena,
        "its window of %.3g s holds no whole marked step, and no program runs more "
        "than %u time%s in it; capture for longer, as with `podprof capture --steps 10`",
        summarizer->trace->window_ps / 1e12, MAX(launches, 1), plural(MAX(launches, 1)));
}

void summarize_steps(Summarizer *summarizer)
{
    Podprof__Profile *profile = summarizer->profile;
    size_t groups = summarizer->grouping->groups.count;
    summarizer->device->measure_steps(summarizer);

    g_autofree Span *spans = g_new0(Span, groups + 1);
    memset(summarizer->step_of_group, 0xff, groups * sizeof(uint32_t));
    VEC_EACH(core, &summarizer->cores) {
        for (size_t i = 0; i < core->out->n_steps; i++) {
            const Podprof__CoreStep *step = core->out->steps[i];
            if (summarizer->step_of_group[step->step] == INDEX_NONE)
                spans[step->step] = (Span){step->begin_ps, step->begin_ps + step->duration_ps};
            summarizer->step_of_group[step->step] = 0;
        }
    }
    list_steps(summarizer, spans);
    VEC_EACH(core, &summarizer->cores) {
        for (size_t i = 0; i < core->out->n_steps; i++)
            core->out->steps[i]->step = summarizer->step_of_group[core->out->steps[i]->step];
    }

    if (!profile->n_steps) {
        profile->step_note = reason_for_no_steps(summarizer);
    } else if (summarizer->grouping->inferred_from) {
        profile->step_source = PODPROF__PROFILE__STEP_SOURCE__INFERRED;
        profile->step_note = summarizer->grouping->inferred_from;
    } else {
        profile->step_source = PODPROF__PROFILE__STEP_SOURCE__MARKED;
    }
}

uint32_t step_at(const Summarizer *summarizer, int64_t time_ps)
{
    size_t count = summarizer->profile->n_steps, low = 0, high = count;
    if (!count || time_ps > summarizer->step_spans[count - 1].end_ps)
        return INDEX_NONE;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (summarizer->step_spans[middle].start_ps <= time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? low - 1 : INDEX_NONE;
}
