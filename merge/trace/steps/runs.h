/* The runs of XLA's programs on a CPU, which only their ops' stats show. */
#pragma once

#include "merge/trace/stats.h"
#include "merge/trace/steps/group.h"

enum { MAX_CPU_DEVICES = 256 };

/* Follows one line, and says which run its ops belong to. Start with all zeros. */
typedef struct {
    bool is_current;
    uint64_t id;
    uint32_t device;
    Wire module;
} RunCursor;

static inline uint32_t stats_cpu_device(const KnownStats *stats)
{
    return stats_integer(stats, STAT_DEVICE_ORDINAL) % MAX_CPU_DEVICES;
}

/* Takes each of the line's events, and returns true if it had to decode the event. A thread records
 * some event of the runtime's before it turns to another run, so few ops need that. */
static inline bool run_cursor_move(RunCursor *cursor, const Grouping *grouping, const Plane *plane,
                                   const Event *event)
{
    if (!(event->flags & EVENT_HLO_OP)) {
        cursor->is_current &= event_info(grouping, event)->meaning == MEANING_OP_END;
        return false;
    }
    if (cursor->is_current)
        return false;
    KnownStats stats;
    event_known_stats(grouping->trace, plane, event, &stats);
    *cursor = (RunCursor){true, stats_integer(&stats, STAT_RUN_ID), stats_cpu_device(&stats),
                          stats_text(&stats, STAT_HLO_MODULE)};
    return true;
}
