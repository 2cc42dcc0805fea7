/* Steps that the program marked, or that the recorder grouped. */
#include "merge/trace/stats.h"
#include "merge/trace/steps/group_stages.h"

enum { NOT_A_ROOT = -1 };

static Group describe_marker(const Grouping *grouping, const Event *event, const KnownStats *stats)
{
    Arena *arena = grouping->trace->arena;
    StatKey numbered_by = stats_have(stats, STAT_STEP_NUM) ? STAT_STEP_NUM : STAT_ITER_NUM;
    Group group = {.has_number = stats_have(stats, numbered_by),
                   .number = stats_integer(stats, numbered_by),
                   .start_ps = event->start_ps,
                   .end_ps = event_end_ps(event),
                   .is_step = true};
    const char *prefix = stats_have(stats, STAT_GRAPH_TYPE)
                             ? text_from_wire(arena, stats->text[STAT_GRAPH_TYPE])
                             : event_name(grouping->trace, event);
    group.name =
        stats_have(stats, STAT_STEP_NAME)
            ? text_from_wire(arena, stats->text[STAT_STEP_NAME])
            : arena_printf(arena, "%s %" G_GINT64_FORMAT, prefix,
                           group.has_number ? group.number : (int64_t)grouping->groups.count);
    return group;
}

typedef struct {
    int64_t start_ps;
    uint32_t event;
    const Plane *plane;
} Root;

typedef struct {
    VEC(Root) at_top_level;
    int64_t top_level;
} Roots;

/* A step number without `_r` is a common slip; it counts where nothing better exists. */
static int64_t root_level(const Grouping *grouping, const Plane *plane, const Event *event)
{
    EventMeaning meaning = event_info(grouping, event)->meaning;
    if (meaning == MEANING_STEP)
        return 1;
    if (!(event->flags & EVENT_MARKED) || meaning == MEANING_FUNCTION_RUN ||
        meaning == MEANING_EXECUTOR)
        return NOT_A_ROOT;
    KnownStats stats;
    event_known_stats(grouping->trace, plane, event, &stats);
    if (stats_have(&stats, STAT_ROOT))
        return stats.bits[STAT_ROOT];
    return stats_have(&stats, STAT_STEP_NUM) ? 0 : NOT_A_ROOT;
}

static void find_roots(const Grouping *grouping, const Plane *plane, Roots *roots)
{
    VEC_EACH(line, &plane->lines) {
        if (!(line->flags & EVENT_MARKED) && !(line->meanings & STEP_MEANINGS))
            continue;
        for (uint32_t i = line->first; i < line->end; i++) {
            const Event *event = &grouping->trace->events[i];
            int64_t level = root_level(grouping, plane, event);
            if (level > roots->top_level) {
                roots->top_level = level;
                roots->at_top_level.count = 0;
            }
            if (level == roots->top_level)
                VEC_PUSH(&roots->at_top_level, (Root){event->start_ps, i, plane});
        }
    }
}

static int compare_roots(const void *left, const void *right)
{
    const Root *a = left, *b = right;
    return COMPARE(a->start_ps, b->start_ps) ?: COMPARE(a->event, b->event);
}

bool group_by_markers(Grouping *grouping)
{
    Roots roots = {0};
    VEC_EACH(plane, &grouping->trace->planes) {
        if (plane->kind == PLANE_HOST)
            find_roots(grouping, plane, &roots);
    }
    VEC_SORT(&roots.at_top_level, compare_roots);
    VEC_EACH(root, &roots.at_top_level) {
        const Event *event = &grouping->trace->events[root->event];
        if (event->group != GROUP_NONE)
            continue;
        KnownStats stats;
        event_known_stats(grouping->trace, root->plane, event, &stats);
        group_spread(grouping, root->event,
                     group_add(grouping, describe_marker(grouping, event, &stats)));
    }
    VEC_FREE(&roots.at_top_level);
    return grouping->groups.count;
}

/* Recorders count groups from 0; an id far beyond the number of events is no group. */
static void adopt_recorded_id(Grouping *grouping, const Plane *plane, Event *event)
{
    KnownStats stats;
    event_known_stats(grouping->trace, plane, event, &stats);
    if (stats_integer(&stats, STAT_IS_EAGER))
        event->flags |= EVENT_EAGER;
    uint64_t id = stats_integer(&stats, STAT_GROUP_ID);
    enum { SPARE_IDS = 1 << 16 };
    if (!stats_have(&stats, STAT_GROUP_ID) ||
        id >= MIN(GROUP_NONE, grouping->trace->event_count + SPARE_IDS))
        return;
    while (grouping->groups.count <= id)
        group_add(grouping, (Group){0});
    event->group = id;
    Group *group = &grouping->groups.at[id];
    bool marks = plane->kind == PLANE_HOST &&
                 ((MEANING_BIT(event_info(grouping, event)->meaning) & STEP_MEANINGS) ||
                  stats_have(&stats, STAT_STEP_NAME));
    if (marks && event->duration_ps > group->end_ps - group->start_ps)
        *group = describe_marker(grouping, event, &stats);
    group->is_step |= plane_is_device(plane);
}

bool group_by_recorded_ids(Grouping *grouping)
{
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            LINE_EACH(event, grouping->trace, line)
                adopt_recorded_id(grouping, plane, event);
        }
    }
    bool any = false;
    int64_t last_end_ps = 0;
    VEC_EACH(group, &grouping->groups) {
        /* Groups are searched by time, so those without a marker need a place in the order too. */
        if (group->start_ps == group->end_ps)
            group->start_ps = group->end_ps = last_end_ps;
        last_end_ps = group->end_ps;
        any |= group->is_step;
    }
    if (!any)
        groups_discard(grouping);
    return any;
}
