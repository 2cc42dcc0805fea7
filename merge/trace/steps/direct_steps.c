/* Steps of a framework whose threads run or launch each op themselves, as PyTorch's do. Nothing
 * links its threads, so time decides which step an event is in. */
#include "merge/trace/steps/group_stages.h"

typedef VEC(int64_t) Times;

static size_t loop_weight(const Line *line)
{
    if (!(line->meanings & MEANING_BIT(MEANING_DIRECT_OP)))
        return 0;
    size_t rank = line->meanings & MEANING_BIT(MEANING_STEP) ? 3
                  : line->meanings & MEANING_BIT(MEANING_STEP_END)
                      ? 2
                      : !(line->meanings & MEANING_BIT(MEANING_BACKWARD));
    return rank << 32 | (line->end - line->first);
}

void find_direct_loop(Grouping *grouping)
{
    VEC_EACH(plane, &grouping->trace->planes) {
        const Line *loop = NULL;
        VEC_EACH(line, &plane->lines) {
            if (plane->kind == PLANE_HOST && loop_weight(line) > (loop ? loop_weight(loop) : 0))
                loop = line;
        }
        VEC_EACH(line, &plane->lines) {
            if (loop && line != loop && (line->meanings & MEANING_BIT(MEANING_INPUT_WAIT)))
                line->prepares_input = true;
        }
        grouping->direct_loop = grouping->direct_loop ?: loop;
    }
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static Times list_backward_starts(const Grouping *grouping)
{
    Times starts = {0};
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (!(line->meanings & MEANING_BIT(MEANING_BACKWARD)))
                continue;
            LINE_EACH(event, grouping->trace, line) {
                if (event_info(grouping, event)->meaning == MEANING_BACKWARD)
                    VEC_PUSH(&starts, event->start_ps);
            }
        }
    }
    VEC_SORT(&starts, compare_times);
    return starts;
}

/* Of several optimizers with no backward pass between them, the last ends the step. One that runs
 * inside the backward pass ends none. */
static Times list_optimizer_ends(const Grouping *grouping)
{
    const Line *loop = grouping->direct_loop;
    Times ends = {0}, backward = list_backward_starts(grouping);
    size_t passed = 0;
    for (uint32_t i = loop->first; i < loop->end;) {
        const Event *event = &grouping->trace->events[i];
        EventMeaning meaning = event_info(grouping, event)->meaning;
        i = meaning == MEANING_STEP_END || meaning == MEANING_BACKWARD ? event->after : i + 1;
        if (meaning != MEANING_STEP_END)
            continue;
        size_t before = passed;
        while (passed < backward.count && backward.at[passed] < event_end_ps(event))
            passed++;
        ends.count -= ends.count && backward.count && passed == before;
        VEC_PUSH(&ends, event_end_ps(event));
    }
    VEC_FREE(&backward);
    return ends;
}

static Times list_loader_starts(const Grouping *grouping)
{
    Times starts = {0};
    for (uint32_t i = grouping->direct_loop->first; i < grouping->direct_loop->end;) {
        const Event *event = &grouping->trace->events[i];
        bool waits = event_info(grouping, event)->meaning == MEANING_INPUT_WAIT;
        if (waits)
            VEC_PUSH(&starts, event->start_ps);
        i = waits ? event->after : i + 1;
    }
    return starts;
}

bool group_by_direct_loop(Grouping *grouping)
{
    if (!grouping->direct_loop)
        return false;
    Times bounds = list_optimizer_ends(grouping);
    bool trains = bounds.count;
    if (!trains)
        bounds = list_loader_starts(grouping);
    for (size_t i = 1; i < bounds.count; i++)
        group_add(grouping,
                  (Group){.start_ps = bounds.at[i - 1], .end_ps = bounds.at[i], .is_step = true});
    VEC_FREE(&bounds);
    if (grouping->groups.count)
        grouping->inferred_from = trains ? "the optimizer's steps" : "the DataLoader's batches";
    return grouping->groups.count;
}

void group_line_by_time(Grouping *grouping, const Line *line)
{
    for (uint32_t i = line->first; i < line->end; i++) {
        const Event *event = &grouping->trace->events[i];
        size_t begun = event->group == GROUP_NONE ? groups_begun_by(grouping, event->start_ps) : 0;
        /* A frame or an annotation may hold many steps. */
        bool is_leaf = event->after == i + 1;
        if (begun && (is_leaf ? event->start_ps + 1 : event_end_ps(event)) <=
                         grouping->groups.at[begun - 1].end_ps)
            group_spread(grouping, i, begun - 1);
    }
}
