/* The stages of trace_group(), in order. */
#pragma once

#include "merge/trace/steps/group.h"

static inline void event_list_prepend(EventNodes *links, uint32_t *chain, uint32_t event)
{
    /* Beyond what a position can name, the step spreads no further. */
    if (G_UNLIKELY(links->count == UINT32_MAX))
        return;
    VEC_PUSH(links, (EventNode){event, *chain});
    *chain = links->count;
}

#define EVENT_LIST_EACH(link, links, chain)                                                        \
    for (const EventNode *link = (chain) ? &(links)->at[(chain)-1] : NULL; link;                   \
         link = link->next ? &(links)->at[link->next - 1] : NULL)

void nest_events(Grouping *grouping);
void find_loader_waits(Grouping *grouping);
void find_direct_loop(Grouping *grouping);
void find_collective_waits(Grouping *grouping);
void find_compiles(Grouping *grouping);
void link_events(Grouping *grouping);

/* Each returns whether it found steps, and leaves no groups behind if it did not. */
bool group_by_recorded_ids(Grouping *grouping);
bool group_by_markers(Grouping *grouping);
bool group_by_direct_loop(Grouping *grouping);
bool group_by_inference(Grouping *grouping);

/* Gives each event that has no group that of the step in which it lies. */
void group_line_by_time(Grouping *grouping, const Line *line);

/* Groups the events that mark steps on TPUs, making groups for them if the host has none. */
void group_tpu_steps(Grouping *grouping);

/* Needs the nesting and the links, and leaves both as they were recorded. */
void stretch_async_ops(Grouping *grouping);

void find_cpu_runs(Grouping *grouping);
void follow_async_steps(Grouping *grouping);

/* GROUP_NONE once there are too many. */
uint32_t group_add(Grouping *grouping, Group group);
/* Gives `group` to the root, and to all that it leads to and that has none yet. */
void group_spread(Grouping *grouping, uint32_t root, uint32_t group);
void groups_discard(Grouping *grouping);
