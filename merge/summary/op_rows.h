/* Builds one table of op metrics, whose rows are known by program and name. */
#pragma once

#include "common/names.h"
#include "proto/upstream/op_metrics.pb-c.h"

typedef struct {
    Arena *arena;
    Xprof__OpMetricsDb *table;
    Names names;
    Index positions;
} OpRows;

OpRows op_rows_new(Arena *arena);
void op_rows_clear(OpRows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OpRows, op_rows_clear)

/* A new row has no occurrences yet. */
Xprof__OpMetrics *op_rows_find(OpRows *rows, uint64_t program_id, const char *name);

/* Counts one occurrence. Its self time is added apart, because it may be known only later. */
static inline void op_count(Xprof__OpMetrics *op, uint64_t time_ps)
{
    op->min_time_ps = op->occurrences ? MIN(op->min_time_ps, time_ps) : time_ps;
    op->occurrences++;
    op->time_ps += time_ps;
}

/* Adds the time of one thread or device, of which `busy_ps` was in ops. The rest is IDLE. */
void op_rows_add_time(OpRows *rows, int64_t total_ps, int64_t busy_ps);

/* Adds to the op's entry for the same memory and direction, making it in `arena` if need be. */
void op_add_memory_accessed(Arena *arena, Xprof__OpMetrics *op,
                            const Xprof__OpMetrics__MemoryAccessed *added);
