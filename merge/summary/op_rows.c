#include "merge/summary/op_rows.h"

#include "proto/message.h"

OpRows op_rows_new(Arena *arena)
{
    return (OpRows){arena, MESSAGE_NEW(arena, xprof__op_metrics_db)};
}

void op_rows_clear(OpRows *rows)
{
    names_clear(&rows->names);
    index_clear(&rows->positions);
}

Xprof__OpMetrics *op_rows_find(OpRows *rows, uint64_t program_id, const char *name)
{
    uint32_t text = names_intern(&rows->names, rows->arena, name, strlen(name));
    uint32_t position = index_add(&rows->positions, program_id, text, rows->table->n_metrics_db);
    if (position == rows->table->n_metrics_db) {
        Xprof__OpMetrics *op = MESSAGE_ADD(rows->arena, rows->table, metrics_db, xprof__op_metrics);
        op->hlo_module_id = program_id;
        op->name = rows->names.texts.at[text];
    }
    return rows->table->metrics_db[position];
}

void op_rows_add_time(OpRows *rows, int64_t total_ps, int64_t busy_ps)
{
    /* Streams that overlap can be busier than the time that passed. */
    total_ps = MAX(total_ps, busy_ps);
    Xprof__OpMetrics *idle = op_rows_find(rows, 0, "IDLE");
    idle->category = "IDLE";
    idle->time_ps = idle->self_time_ps += total_ps - busy_ps;
    rows->table->total_time_ps += total_ps;
    rows->table->total_op_time_ps += busy_ps;
}

void op_add_memory_accessed(Arena *arena, Xprof__OpMetrics *op,
                            const Xprof__OpMetrics__MemoryAccessed *added)
{
    Xprof__OpMetrics__MemoryAccessed *entry = NULL;
    for (size_t i = 0; i < op->n_memory_accessed_breakdown; i++) {
        if (op->memory_accessed_breakdown[i]->memory_space == added->memory_space &&
            op->memory_accessed_breakdown[i]->operation_type == added->operation_type)
            entry = op->memory_accessed_breakdown[i];
    }
    if (!entry) {
        entry =
            MESSAGE_ADD(arena, op, memory_accessed_breakdown, xprof__op_metrics__memory_accessed);
        entry->memory_space = added->memory_space;
        entry->operation_type = added->operation_type;
    }
    entry->bytes_accessed += added->bytes_accessed;
}
