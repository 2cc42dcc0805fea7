/* Time per framework op, on the devices and on the hosts. */
#include "merge/tools/csv.h"
#include "merge/tools/selection.h"
#include "merge/views/figures.h"
#include "merge/views/framework_ops.h"
#include "proto/upstream/tf_stats.pb-c.h"

#define GIB_PER_GB (1e9 / (1 << 30))

/* The resource whose peak the op comes closer to. */
static char *bound_by(const FrameworkOp *op, const Xprof__PerfEnv *peaks)
{
    double compute = peaks ? ratio(op->flops, peaks->peak_tera_flops_per_second * 1e3) : 0;
    double memory = peaks ? ratio(op->bytes_accessed, peaks->peak_hbm_bw_giga_bytes_per_second) : 0;
    return memory > compute ? "HBM" : compute > 0 ? "Compute" : "Unknown";
}

static Xprof__TfStatsRecord *record_of(const ToolCall *call, const FrameworkOp *op)
{
    Xprof__TfStatsRecord *record = MESSAGE_NEW(call->arena, xprof__tf_stats_record);
    double time_ns = op->time_ps / PS_PER_NS_REAL;
    record->op_type = op->type;
    record->op_name = op->name;
    record->program = op->program;
    record->scope = op->scope;
    record->occurrences = op->occurrences;
    record->total_time_in_us = op->time_ps / PS_PER_US_REAL;
    record->avg_time_in_us = ratio(record->total_time_in_us, op->occurrences);
    record->total_self_time_in_us = op->self_time_ps / PS_PER_US_REAL;
    record->avg_self_time_in_us = ratio(record->total_self_time_in_us, op->occurrences);
    record->measured_flop_rate = ratio(op->flops, time_ns);
    record->model_flop_rate = ratio(op->model_flops, time_ns);
    record->measured_memory_bw = ratio(op->bytes_accessed, time_ns) * GIB_PER_GB;
    record->operational_intensity = ratio(op->flops, op->bytes_accessed);
    record->flops_v2 = op->flops;
    record->bytes_accessed = op->bytes_accessed;
    record->bound_by = bound_by(op, call->pod->perf_env);
    record->is_eager = op->is_eager;
    record->gpu_tensorcore_utilization = ratio(op->tensor_core_ns, op->kernel_ns);
    record->spread = spread_of(call->pod, &op->shares, call->arena);
    return record;
}

typedef struct {
    FrameworkOps ops;
    const Xprof__OpMetricsDb *totals;
    bool on_device;
    size_t limit;
} Side;

static void add_side(const ToolCall *call, Xprof__TfStatsTable *table, const Side *side,
                     bool with_idle)
{
    double total_ps = with_idle ? side->totals->total_time_ps : side->totals->total_op_time_ps;
    double cumulative = 0;
    size_t first_row = table->n_tf_stats_record;
    VEC_EACH(op, &side->ops) {
        if (table->n_tf_stats_record - first_row == side->limit)
            break;
        if (op->is_idle && !with_idle)
            continue;
        Xprof__TfStatsRecord *record = record_of(call, op);
        MESSAGE_APPEND(call->arena, table, tf_stats_record, record);
        record->rank = table->n_tf_stats_record;
        record->host_or_device = side->on_device ? "Device" : "Host";
        double fraction = ratio(op->self_time_ps, total_ps);
        cumulative += fraction;
        if (side->on_device) {
            record->device_total_self_time_as_fraction = fraction;
            record->device_cumulative_total_self_time_as_fraction = cumulative;
        } else {
            record->host_total_self_time_as_fraction = fraction;
            record->host_cumulative_total_self_time_as_fraction = cumulative;
        }
    }
}

static bool run(ToolCall *call, GError **error)
{
    const Pod *pod = call->pod;
    size_t limit;
    if (!select_limit(call, &limit, error))
        return false;
    tool_warn_of_command_buffers(call);
    Side sides[] = {
        {framework_ops_on_devices(pod, call->arena), &pod->device_ops.totals, true, limit},
        {framework_ops_on_hosts(pod, call->arena), &pod->host_ops.totals, false, limit},
    };
    Xprof__TfStatsDatabase *stats = MESSAGE_NEW(call->arena, xprof__tf_stats_database);
    stats->device_type = pod->device_type;
    stats->with_idle = MESSAGE_NEW(call->arena, xprof__tf_stats_table);
    stats->without_idle = MESSAGE_NEW(call->arena, xprof__tf_stats_table);
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        add_side(call, stats->with_idle, &sides[i], true);
        add_side(call, stats->without_idle, &sides[i], false);
        framework_ops_clear(&sides[i].ops);
    }
    if (call->format != FORMAT_CSV)
        return tool_print(call, stats);
    csv_write(call->stream, &xprof__tf_stats_record__descriptor,
              (void **)stats->with_idle->tf_stats_record, stats->with_idle->n_tf_stats_record);
    return true;
}

const Tool tensorflow_stats_tool = {
    .name = "tensorflow_stats",
    .alias = "framework_op_stats",
    .summary = "Time per framework op, and its spread between hosts",
    .options = (const char *const[]){"limit", NULL},
    .needs_pod = true,
    .has_csv = true,
    .run = run,
};
