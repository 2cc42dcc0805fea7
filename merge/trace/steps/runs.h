/* The runs of XLA's programs on a CPU, which only their ops' stats show. */
#pragma once

#include "merge/trace/stats.h"
#include "merge/trace/steps/group.h"

enum { MAX_CPU_DEVICES = 256 };

static inline uint32_t cpu_device_of(uint64_t ordinal)
{
    return ordinal % MAX_CPU_DEVICES;
}

/* The run of the HLO op at `position` of a host's line. Ops must be asked for in order, with `last`
 * the answer before, or NULL. */
static inline const RunChange *line_run_at(const Line *line, const RunChange *last,
                                           uint32_t position)
{
    const RunChange *run = last ?: line->run_changes.at;
    while (run != &VEC_LAST(&line->run_changes) && run[1].event <= position)
        run++;
    return run;
}

/* It borrows from the trace. */
Wire run_module_name(const Trace *trace, const Plane *plane, const RunChange *run);
