/* The ops of a trace's TPU cores, in one table. */
#include "merge/summary/device/tpu.h"

static void add_memory_traffic(Arena *arena, Xprof__OpMetrics *row, Wire encoded, uint64_t runs)
{
    Xprof__MemoryAccessBreakdown *traffic = message_unpack(
        arena, &xprof__memory_access_breakdown__descriptor, encoded.at, wire_size(encoded));
    for (size_t i = 0; traffic && i < traffic->n_memory_accessed; i++) {
        traffic->memory_accessed[i]->bytes_accessed *= runs;
        op_add_memory_accessed(arena, row, traffic->memory_accessed[i]);
    }
}

/* Adds what the op's metadata says of one run, `runs` times over. */
static void describe_tpu_op(Summarizer *summarizer, uint32_t type_id, const KnownStats *stats,
                            Xprof__OpMetrics *row, uint64_t runs)
{
    Arena *arena = summarizer->arena;
    const EventType *type = &summarizer->trace->types.at[type_id];
    if (!row->num_cores++) {
        row->long_name = type->display_name[0] ? type->name : "";
        row->category = tpu_category(summarizer, type_id);
        row->provenance = text_from_wire(arena, stats_text(stats, STAT_TF_OP));
        row->deduplicated_name = text_from_wire(arena, stats_text(stats, STAT_DEDUPLICATED_NAME));
    }
    uint64_t flops = stats_integer(stats, STAT_FLOPS);
    uint64_t model_flops = stats_integer(stats, STAT_MODEL_FLOPS) ?: flops;
    row->flops += flops * runs;
    row->flops_v2 += (double)flops * runs;
    row->model_flops += model_flops * runs;
    row->model_flops_v2 += (double)model_flops * runs;
    row->bytes_accessed += stats_integer(stats, STAT_BYTES_ACCESSED) * runs;
    add_memory_traffic(arena, row, stats_text(stats, STAT_MEMORY_ACCESS_BREAKDOWN), runs);
}

/* One core's runs of one type of op. */
typedef struct {
    uint64_t count, time_ps, self_ps, min_ps;
} TpuRuns;

/* False for what is no instruction of a program. */
static bool add_tpu_runs(Summarizer *summarizer, OpRows *rows, const Plane *plane, uint32_t type_id,
                         const TpuRuns *runs)
{
    const EventType *type = &summarizer->trace->types.at[type_id];
    KnownStats stats;
    type_known_stats(plane, type, &stats);
    if (!stats_have(&stats, STAT_PROGRAM_ID) || !stats_integer(&stats, STAT_SYMBOL_ID))
        return false;
    Xprof__OpMetrics *row = op_rows_find(rows, stats.bits[STAT_PROGRAM_ID],
                                         type->display_name[0] ? type->display_name : type->name);
    row->min_time_ps = row->occurrences ? MIN(row->min_time_ps, runs->min_ps) : runs->min_ps;
    row->occurrences += runs->count;
    row->time_ps += runs->time_ps;
    row->self_time_ps += runs->self_ps;
    describe_tpu_op(summarizer, type_id, &stats, row, runs->count);
    return true;
}

static void count_core(Summarizer *summarizer, OpRows *rows, const CoreSource *core)
{
    const Trace *trace = summarizer->trace;
    uint32_t first_type = core->plane->first_type;
    g_autofree TpuRuns *by_type = g_new0(TpuRuns, core->plane->end_type - first_type + 1);
    VEC(uint32_t) types = {0}; /* in order of first run */
    Span active = {INT64_MAX, INT64_MIN};
    VEC_EACH(op, &core->tpu_ops) {
        active = span_hull(active, op->span);
        if (op->event->type < first_type)
            continue;
        TpuRuns *runs = &by_type[op->event->type - first_type];
        uint64_t time_ps = span_length(op->span);
        if (!runs->count)
            VEC_PUSH(&types, op->event->type);
        runs->min_ps = runs->count++ ? MIN(runs->min_ps, time_ps) : time_ps;
        runs->time_ps += time_ps;
        runs->self_ps += op->self_ps;
    }
    int64_t busy_ps = 0;
    VEC_EACH(type, &types) {
        if (add_tpu_runs(summarizer, rows, core->plane, *type, &by_type[*type - first_type]))
            busy_ps += by_type[*type - first_type].self_ps;
    }
    VEC_FREE(&types);
    const Line *steps = tpu_marker_line(core->plane);
    if (steps && steps != tpu_module_line(core->plane)) {
        LINE_EACH(step, trace, steps)
            active = span_hull(active, event_device_span(trace, core->plane, step));
    }
    op_rows_add_time(rows, active.start_ps < active.end_ps ? span_length(active) : 0, busy_ps);
}

/* A program's runs are events named NAME(ID). */
static void name_programs(Summarizer *summarizer, const OpRows *rows)
{
    const Trace *trace = summarizer->trace;
    g_auto(Index) seen = {0};
    g_auto(Index) types = {0};
    VEC_EACH(core, &summarizer->cores) {
        const Line *line = tpu_module_line(core->plane);
        for (uint32_t i = line ? line->first : 0; line && i < line->end; i++) {
            uint32_t type = trace->events[i].type;
            const char *id = strrchr(trace->types.at[type].name, '(');
            if (id && index_add(&seen, type, 0, i) == i)
                index_add(&types, g_ascii_strtoull(id + 1, NULL, 10), 0, type);
        }
    }
    for (size_t i = 0; i < rows->table->n_metrics_db; i++) {
        Xprof__OpMetrics *row = rows->table->metrics_db[i];
        uint32_t type = row->occurrences ? index_find(&types, row->hlo_module_id, 0) : INDEX_NONE;
        const char *run = type == INDEX_NONE ? NULL : trace->types.at[type].name;
        if (run)
            row->program = arena_copy(summarizer->arena, run, strrchr(run, '(') - run);
    }
}

void tpu_count_ops(Summarizer *summarizer, OpRows *rows)
{
    VEC_EACH(core, &summarizer->cores) {
        /* A SparseCore's time lies within the TensorCore op that offloaded the work. */
        if (!core->out->is_sparse_core)
            count_core(summarizer, rows, core);
    }
    name_programs(summarizer, rows);
}
