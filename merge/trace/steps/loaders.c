/* Data loaders whose stages are known by a stat and not by name. A stage is a wait for input where
 * the training loop runs it, and work ahead of the steps on any other thread. */
#include "merge/trace/stats.h"
#include "merge/trace/steps/group_stages.h"

#define STAGE_MEANINGS (MEANING_BIT(MEANING_LOADER_STAGE) | MEANING_BIT(MEANING_INPUT_WAIT))

static const char *loader_stat_of(const Plane *plane)
{
    VEC_EACH(stat, &plane->stat_types) {
        if (plane->kind == PLANE_HOST && dialects_is_loader_stat(stat->name))
            return stat->name;
    }
    return NULL;
}

static void find_stages(Grouping *grouping, const Plane *plane, const char *stat)
{
    const Trace *trace = grouping->trace;
    g_autofree bool *judged = g_new0(bool, trace->types.count);
    VEC_EACH(line, &plane->lines) {
        LINE_EACH(event, trace, line) {
            if (!judged[event->type] && stat_find(event_stats(trace, plane, event), stat).kind)
                grouping->types[event->type].meaning = MEANING_LOADER_STAGE;
            judged[event->type] = true;
            if (event_info(grouping, event)->meaning == MEANING_LOADER_STAGE)
                line->meanings |= MEANING_BIT(MEANING_LOADER_STAGE);
        }
    }
}

/* A loader's thread may launch programs too, so step markers are the better sign. */
static bool runs_the_loop(const Line *line, bool steps_are_marked)
{
    return steps_are_marked ? line->flags & EVENT_MARKED
                            : line->meanings & (MEANING_BIT(MEANING_JIT_CALL) |
                                                MEANING_BIT(MEANING_EAGER_EXECUTE));
}

static void mark_waits(Grouping *grouping, Line *line)
{
    const Event *events = grouping->trace->events;
    for (uint32_t i = line->first; i < line->end;) {
        TypeInfo *info = &grouping->types[events[i].type];
        bool is_stage = MEANING_BIT(info->meaning) & STAGE_MEANINGS;
        if (is_stage)
            info->meaning = MEANING_INPUT_WAIT;
        i = is_stage ? events[i].after : i + 1;
    }
    line->meanings |= MEANING_BIT(MEANING_INPUT_WAIT);
}

void find_loader_waits(Grouping *grouping)
{
    VEC_EACH(plane, &grouping->trace->planes) {
        const char *stat = loader_stat_of(plane);
        if (!stat)
            continue;
        find_stages(grouping, plane, stat);
        bool steps_are_marked = false;
        VEC_EACH(line, &plane->lines)
            steps_are_marked |= (line->flags & EVENT_MARKED) && !line->prepares_input;
        VEC_EACH(line, &plane->lines) {
            if (!(line->meanings & MEANING_BIT(MEANING_LOADER_STAGE)))
                continue;
            if (runs_the_loop(line, steps_are_marked))
                mark_waits(grouping, line);
            else
                line->prepares_input = true;
        }
    }
}
