#include "merge/tools/timeline/slices.h"

#include <inttypes.h>

#include "merge/trace/steps/group.h"

/* Grouping also stretches the instants that begin a pool's tasks, which stay instants here. */
void slices_prepare(Trace *trace)
{
    bool any = false;
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines)
            any |= plane->kind == PLANE_HOST && (line->flags & EVENT_HLO_OP);
    }
    g_autoptr(Grouping) grouping = any ? trace_group(trace) : NULL;
    for (uint32_t i = 0; any && i < trace->event_count; i++) {
        if (event_info(grouping, &trace->events[i])->meaning == MEANING_REGION_START)
            trace->events[i].duration_ps = 0;
    }
}

const char *slices_line_name(const Line *line, Arena *arena)
{
    const char *name = *line->display_name ? line->display_name : line->name;
    return *name ? name : arena_printf(arena, "Thread %" PRId64, line->id);
}

/* Names with a leading underscore are the recorder's own bookkeeping. */
static bool is_shown(const Stat *stat)
{
    return stat->name[0] != '_' && stat->kind != XSTAT_BYTES && stat->kind != XSTAT_NONE;
}

static const char *name_step(const char *name, const EventType *type, StatCursor stats,
                             Arena *arena)
{
    for (Stat stat; stat_next(&stats, &stat);) {
        if (stat.key == STAT_STEP_NAME && is_shown(&stat) && wire_size(stat.text))
            name = text_from_wire(arena, stat.text);
        else if (stat.key == STAT_STEP_NUM && is_shown(&stat) && stat.kind != XSTAT_STRING)
            name = arena_printf(arena, "%s %" PRId64, type->name, (int64_t)stat.bits);
    }
    return name;
}

const char *slice_name(const Trace *trace, const Plane *plane, const Event *event, Arena *arena)
{
    const EventType *type = &trace->types.at[event->type];
    const char *name = *type->display_name ? type->display_name : type->name;
    name = name_step(name, type, type_stats(plane, type), arena);
    if (event->flags & EVENT_MARKED)
        name = name_step(name, type, event_stats(trace, plane, event), arena);
    return *name ? name : "(unnamed)";
}

static void add_stats(SliceArgs *args, StatCursor stats)
{
    for (Stat stat; stat_next(&stats, &stat);)
        if (is_shown(&stat))
            VEC_PUSH(args, stat);
}

static void add_text(SliceArgs *args, const char *name, const char *text)
{
    if (*text)
        VEC_PUSH(args, (Stat){.name = name, .kind = XSTAT_STRING, .text = wire_of_text(text)});
}

void slice_list_args(OpOrigins *origins, const Plane *plane, const Event *event, SliceArgs *args)
{
    const EventType *type = &origins->trace->types.at[event->type];
    args->count = 0;
    if (*type->display_name)
        add_text(args, "long_name", type->name);
    if (event->flags & EVENT_HLO_OP) {
        OpOrigin origin = op_origins_find(origins, plane, event);
        add_text(args, "scope", origin.scope);
        add_text(args, "where", origin.where);
    }
    add_stats(args, type_stats(plane, type));
    add_stats(args, event_stats(origins->trace, plane, event));
}
