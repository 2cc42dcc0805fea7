/* Which events lie inside which, on each line. */
#include "merge/trace/steps/group_stages.h"

/* A thread pool marks a task by two instants. The first is made to span the task. */
static void stretch_region(const Grouping *grouping, Event *start, const Event *end)
{
    for (const Event *event = start + 1; event < end; event++) {
        EventMeaning meaning = event_info(grouping, event)->meaning;
        if (meaning == MEANING_REGION_STOP)
            start->duration_ps = event->start_ps - start->start_ps;
        if (meaning == MEANING_REGION_STOP || meaning == MEANING_REGION_START)
            return;
    }
}

/* Open events are chained through their `after`, until they are closed and it gets its meaning. */
static void nest_line(Trace *trace, G_GNUC_UNUSED const Plane *plane, Line *line, void *context)
{
    const Grouping *grouping = context;
    Event *events = trace->events;
    bool has_stops = line->meanings & MEANING_BIT(MEANING_REGION_STOP);
    uint32_t open = INDEX_NONE;
    int64_t open_end_ps = INT64_MAX;
    for (uint32_t i = line->first; i < line->end; i++) {
        EVENTS_PREFETCH_AFTER(&events[i]);
        if (has_stops && event_info(grouping, &events[i])->meaning == MEANING_REGION_START)
            stretch_region(grouping, &events[i], events + line->end);
        if (events[i].flags & EVENT_ASYNC)
            continue;
        int64_t end_ps = event_end_ps(&events[i]);
        while (open_end_ps < end_ps) {
            uint32_t outer = events[open].after;
            events[open].after = i;
            open = outer;
            open_end_ps = open == INDEX_NONE ? INT64_MAX : event_end_ps(&events[open]);
        }
        /* Most events hold nothing, which the next one's start shows at once. */
        if (i + 1 < line->end && events[i + 1].start_ps > end_ps)
            continue;
        events[i].after = open;
        open = i;
        open_end_ps = end_ps;
    }
    while (open != INDEX_NONE) {
        uint32_t outer = events[open].after;
        events[open].after = line->end;
        open = outer;
    }
}

void nest_events(Grouping *grouping)
{
    trace_each_line(grouping->trace, nest_line, grouping);
}

int64_t event_self_ps(const Trace *trace, const Event *event)
{
    bool is_op = event->flags & EVENT_HLO_OP;
    int64_t self_ps = event->duration_ps, covered_ps = event->start_ps;
    for (const Event *child = event + 1, *end = trace->events + event->after; child < end;) {
        if ((child->flags & EVENT_ASYNC) || (is_op && !(child->flags & EVENT_HLO_OP))) {
            child++;
            continue;
        }
        /* A stretched op can outlast its parent and its next sibling. */
        int64_t end_ps = MAX(MIN(event_end_ps(child), event_end_ps(event)), covered_ps);
        self_ps -= end_ps - MAX(child->start_ps, covered_ps);
        covered_ps = end_ps;
        child = trace->events + child->after;
    }
    bool scattered = is_op && self_ps < event->duration_ps &&
                     index_find(&trace->scattered_bodies, event - trace->events, 0) != INDEX_NONE;
    return scattered ? 0 : MAX(self_ps, 0);
}
