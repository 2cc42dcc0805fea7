/* The ops of a trace's GPUs or TPU cores, in one table. */
#include "merge/summary/op_rows.h"
#include "merge/summary/summarizer.h"

/* The launches of one kernel for one op on one GPU. */
typedef struct {
    Xprof__OpMetrics *row;
    bool is_instruction;
    uint64_t launches;
} KernelUse;

typedef struct {
    Summarizer *summarizer;
    OpRows rows;

    /* From the row of an XLA instruction to how often it ran. */
    GHashTable *executions;
} DeviceOps;

static Xprof__OpMetrics *instruction_row(DeviceOps *ops, const KnownStats *stats, const char *name)
{
    Xprof__OpMetrics *row = op_rows_find(&ops->rows, stats_integer(stats, STAT_PROGRAM_ID), name);
    if (!row->occurrences) {
        /* Stands if the trace lacks the module. */
        Arena *arena = ops->summarizer->arena;
        Wire scope = stats_text(stats, STAT_NAME);
        row->category = "unknown";
        if (!wire_done(&scope))
            row->provenance = arena_printf(arena, "%s:", text_from_wire(arena, scope));
    }
    return row;
}

static Xprof__OpMetrics *framework_row(DeviceOps *ops, const Event *event, char *full_name)
{
    Arena *arena = ops->summarizer->arena;
    OpName op = dialects_parse_op(arena, full_name);
    g_autofree char *name =
        g_strconcat(op.name, "/", event_name(ops->summarizer->trace, event), NULL);
    Xprof__OpMetrics *row = op_rows_find(&ops->rows, 0, name);
    if (!row->occurrences) {
        row->category = op.type[0] ? op.type : "unknown";
        row->provenance = full_name;
    }
    return row;
}

/* NULL for kernels that belong to no op. */
static Xprof__OpMetrics *gpu_row(DeviceOps *ops, const Plane *plane, const Event *event,
                                 bool *is_instruction)
{
    KnownStats stats;
    event_known_stats(ops->summarizer->trace, plane, event, &stats);
    *is_instruction = stats_have(&stats, STAT_HLO_OP);
    Wire text = *is_instruction ? innermost_hlo_op(&stats) : framework_op(&stats);
    if (wire_done(&text))
        return NULL;
    char *name = text_from_wire(ops->summarizer->arena, text);
    return *is_instruction ? instruction_row(ops, &stats, name) : framework_row(ops, event, name);
}

typedef struct {
    VEC(KernelUse) all;
    Index positions; /* by row and kernel */
} KernelUses;

/* An instruction may launch several kernels each time; it ran as often as the rarest of them. */
static void count_executions(DeviceOps *ops, const KernelUses *uses)
{
    g_autoptr(GHashTable) least = g_hash_table_new(NULL, NULL);
    VEC_EACH(use, &uses->all) {
        size_t known = GPOINTER_TO_SIZE(g_hash_table_lookup(least, use->row));
        if (!known || use->launches < known)
            g_hash_table_insert(least, use->row, GSIZE_TO_POINTER(use->launches));
    }
    VEC_EACH(use, &uses->all) {
        size_t here = GPOINTER_TO_SIZE(g_hash_table_lookup(least, use->row));
        if (!g_hash_table_remove(least, use->row))
            continue;
        size_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(ops->executions, use->row));
        use->row->num_cores++;
        if (use->is_instruction)
            g_hash_table_insert(ops->executions, use->row, GSIZE_TO_POINTER(before + here));
    }
}

static void count_gpu(DeviceOps *ops, const CoreSource *core)
{
    KernelUses kernels = {0};
    int64_t busy_ps = 0;
    VEC_EACH(use, &core->gpu_uses.all) {
        bool is_instruction;
        Xprof__OpMetrics *row = gpu_row(ops, core->plane, use->example, &is_instruction);
        if (!row)
            continue;
        uint32_t kernel =
            index_add(&kernels.positions, (uintptr_t)row, use->example->type, kernels.all.count);
        if (kernel == kernels.all.count)
            VEC_PUSH(&kernels.all, (KernelUse){row, is_instruction});
        kernels.all.at[kernel].launches += use->launches;
        row->min_time_ps = row->occurrences ? MIN(row->min_time_ps, use->min_ps) : use->min_ps;
        row->occurrences += use->launches;
        row->time_ps += use->time_ps;
        row->self_time_ps += use->time_ps;
        row->is_eager |= use->eager;
        busy_ps += use->time_ps;
    }
    count_executions(ops, &kernels);
    op_rows_add_time(&ops->rows, core->gpu_uses.all.count ? span_length(core->gpu_uses.active) : 0,
                     busy_ps);
    VEC_FREE(&kernels.all);
    index_clear(&kernels.positions);
}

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
static void describe_tpu_op(DeviceOps *ops, uint32_t type_id, const KnownStats *stats,
                            Xprof__OpMetrics *row, uint64_t runs)
{
    Arena *arena = ops->summarizer->arena;
    const EventType *type = &ops->summarizer->trace->types.at[type_id];
    if (!row->num_cores++) {
        row->long_name = type->display_name[0] ? type->name : "";
        row->category = tpu_category(ops->summarizer, type_id);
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
static bool add_tpu_runs(DeviceOps *ops, const Plane *plane, uint32_t type_id, const TpuRuns *runs)
{
    const EventType *type = &ops->summarizer->trace->types.at[type_id];
    KnownStats stats;
    type_known_stats(plane, type, &stats);
    if (!stats_have(&stats, STAT_PROGRAM_ID) || !stats_integer(&stats, STAT_SYMBOL_ID))
        return false;
    Xprof__OpMetrics *row = op_rows_find(&ops->rows, stats.bits[STAT_PROGRAM_ID],
                                         type->display_name[0] ? type->display_name : type->name);
    row->min_time_ps = row->occurrences ? MIN(row->min_time_ps, runs->min_ps) : runs->min_ps;
    row->occurrences += runs->count;
    row->time_ps += runs->time_ps;
    row->self_time_ps += runs->self_ps;
    describe_tpu_op(ops, type_id, &stats, row, runs->count);
    return true;
}

static void count_tpu(DeviceOps *ops, const CoreSource *core)
{
    const Trace *trace = ops->summarizer->trace;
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
        if (add_tpu_runs(ops, core->plane, *type, &by_type[*type - first_type]))
            busy_ps += by_type[*type - first_type].self_ps;
    }
    VEC_FREE(&types);
    const Line *steps = tpu_marker_line(core->plane);
    if (steps && steps != tpu_module_line(core->plane)) {
        LINE_EACH(step, trace, steps)
            active = span_hull(active, event_device_span(trace, core->plane, step));
    }
    op_rows_add_time(&ops->rows, active.start_ps < active.end_ps ? span_length(active) : 0,
                     busy_ps);
}

static void total_precision(const Summarizer *summarizer, Xprof__OpMetricsDb *table)
{
    table->precision_stats = MESSAGE_NEW(summarizer->arena, xprof__precision_stats);
    VEC_EACH(core, &summarizer->cores) {
        for (size_t i = 0; core->plane->kind == PLANE_GPU && i < core->out->n_steps; i++) {
            table->precision_stats->compute_16bit_ps +=
                core->out->steps[i]->time_ps[TIME_COMPUTE_16];
            table->precision_stats->compute_32bit_ps +=
                core->out->steps[i]->time_ps[TIME_COMPUTE_32];
        }
    }
}

void summarize_device_ops(Summarizer *summarizer)
{
    g_autoptr(GHashTable) executions = g_hash_table_new(NULL, NULL);
    DeviceOps ops = {summarizer, op_rows_new(summarizer->arena), executions};
    VEC_EACH(core, &summarizer->cores) {
        /* A SparseCore's time lies within the TensorCore op that offloaded the work. */
        if (core->plane->kind == PLANE_GPU)
            count_gpu(&ops, core);
        else if (core->plane->kind == PLANE_TPU)
            count_tpu(&ops, core);
    }
    Xprof__OpMetricsDb *table = summarizer->summary->device_ops = ops.rows.table;
    for (size_t i = 0; i < table->n_metrics_db; i++) {
        size_t runs = GPOINTER_TO_SIZE(g_hash_table_lookup(executions, table->metrics_db[i]));
        if (runs)
            programs_describe_op(summarizer->programs, summarizer->arena, table->metrics_db[i],
                                 runs);
    }
    total_precision(summarizer, table);
    op_rows_clear(&ops.rows);
}
