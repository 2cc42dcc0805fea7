/* The ops of a trace's GPUs, in one table. */
#include "merge/summary/device/gpu.h"

/* The launches of one kernel for one op on one GPU. */
typedef struct {
    Xprof__OpMetrics *row;
    bool is_instruction;
    uint64_t launches;
} KernelUse;

typedef struct {
    Summarizer *summarizer;
    OpRows *rows;
    /* From the row of an XLA instruction to how often it ran. */
    GHashTable *executions;
} GpuOps;

static Xprof__OpMetrics *instruction_row(GpuOps *ops, const KnownStats *stats, const char *name)
{
    Xprof__OpMetrics *row = op_rows_find(ops->rows, stats_integer(stats, STAT_PROGRAM_ID), name);
    if (!row->occurrences) {
        /* Stands if the trace lacks the module. */
        Arena *arena = ops->summarizer->arena;
        Wire scope = stats_text(stats, STAT_NAME);
        row->category = "unknown";
        row->program = text_from_wire(arena, stats_text(stats, STAT_HLO_MODULE));
        if (!wire_done(&scope))
            row->provenance = arena_printf(arena, "%s:", text_from_wire(arena, scope));
    }
    return row;
}

static Xprof__OpMetrics *framework_row(GpuOps *ops, const Event *event, char *full_name)
{
    Arena *arena = ops->summarizer->arena;
    OpName op = dialects_parse_op(arena, full_name);
    g_autofree char *name =
        g_strconcat(op.name, "/", event_name(ops->summarizer->trace, event), NULL);
    Xprof__OpMetrics *row = op_rows_find(ops->rows, 0, name);
    if (!row->occurrences) {
        row->category = op.type[0] ? op.type : "unknown";
        row->provenance = full_name;
    }
    return row;
}

/* NULL for kernels that belong to no op. */
static Xprof__OpMetrics *gpu_row(GpuOps *ops, const Plane *plane, const Event *event,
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
static void count_executions(GpuOps *ops, const KernelUses *uses)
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

static void count_core(GpuOps *ops, const CoreSource *core)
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
    op_rows_add_time(ops->rows, core->gpu_uses.all.count ? span_length(core->gpu_uses.active) : 0,
                     busy_ps);
    VEC_FREE(&kernels.all);
    index_clear(&kernels.positions);
}

static void total_precision(const Summarizer *summarizer, Xprof__OpMetricsDb *table)
{
    VEC_EACH(core, &summarizer->cores) {
        for (size_t i = 0; i < core->out->n_steps; i++) {
            table->precision_stats->compute_16bit_ps +=
                core->out->steps[i]->time_ps[TIME_COMPUTE_16];
            table->precision_stats->compute_32bit_ps +=
                core->out->steps[i]->time_ps[TIME_COMPUTE_32];
        }
    }
}

void gpu_count_ops(Summarizer *summarizer, OpRows *rows)
{
    g_autoptr(GHashTable) executions = g_hash_table_new(NULL, NULL);
    GpuOps ops = {summarizer, rows, executions};
    VEC_EACH(core, &summarizer->cores)
        count_core(&ops, core);
    Xprof__OpMetricsDb *table = rows->table;
    for (size_t i = 0; i < table->n_metrics_db; i++) {
        size_t runs = GPOINTER_TO_SIZE(g_hash_table_lookup(executions, table->metrics_db[i]));
        if (runs)
            programs_describe_op(summarizer->programs, summarizer->arena, table->metrics_db[i],
                                 runs);
    }
    total_precision(summarizer, table);
}
