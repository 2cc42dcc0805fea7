/* The first page to read: step time, where it goes, the top device ops, and advice. */
#include "merge/dialect/tensorflow.h"
#include "merge/dialect/xla.h"
#include "merge/tools/input/input_analysis.h"
#include "merge/tools/tool.h"
#include "merge/views/framework_ops.h"
#include "proto/upstream/overview_page.pb-c.h"

enum { TOP_OPS = 10, FUNCTIONS_NAMED = 3 };
/* Percentages at which advice appears. */
enum { LOW_16_BIT = 10, HIGH_EAGER = 10, HIGH_OUTSIDE_COMPILATION = 5, HIGH_TRACING = 20 };

typedef struct {
    double calls, self_ps, eager_ps, idle_ps, flops, bytes;
} Totals;

static Totals add_up(const FrameworkOps *ops)
{
    Totals totals = {0};
    VEC_EACH(op, ops) {
        *(op->is_idle ? &totals.idle_ps : &totals.self_ps) += op->self_time_ps;
        totals.eager_ps += op->is_eager ? op->self_time_ps : 0;
        totals.calls += op->occurrences;
        /* An op that contains others counts their work too. */
        double own = ratio(op->self_time_ps, op->time_ps);
        totals.flops += op->flops * own;
        totals.bytes += op->bytes_accessed * own;
    }
    return totals;
}

static void add_top_ops(Arena *arena, Xprof__OverviewPageAnalysis *analysis,
                        const FrameworkOps *ops, double total_ps)
{
    double cumulative = 0;
    VEC_EACH(op, ops) {
        if (op->is_idle || analysis->n_top_device_ops == TOP_OPS)
            continue;
        Xprof__OverviewTfOp *row =
            MESSAGE_ADD(arena, analysis, top_device_ops, xprof__overview_tf_op);
        row->name = op->name;
        row->category = op->type;
        row->self_time_fraction = ratio(op->self_time_ps, total_ps);
        row->cumulative_time_fraction = cumulative += row->self_time_fraction;
        row->flop_rate = ratio(op->flops, op->time_ps / PS_PER_NS_REAL);
        row->is_op_tensorcore_eligible = op->tensor_core_eligible;
        row->is_op_using_tensorcore = op->tensor_core_ns > 0;
    }
}

/* Time that compiled programs spend waiting for ops that had to run on the host. */
static double outside_compilation_ps(const Pod *pod)
{
    double ps = 0;
    VEC_EACH(op, &pod->device_ops.ops) {
        const Xprof__OpMetrics *metrics = op->metrics;
        if (tensorflow_op_is_host_transfer(metrics->provenance) ||
            xla_text_awaits_host_transfer(metrics->long_name))
            ps += metrics->self_time_ps;
    }
    return ps;
}

static Xprof__OverviewPageAnalysis *analyze(const Pod *pod, Arena *arena)
{
    g_auto(FrameworkOps) device_ops = framework_ops_on_devices(pod, arena);
    g_auto(FrameworkOps) host_ops = framework_ops_on_hosts(pod, arena);
    Totals device = add_up(&device_ops), host = add_up(&host_ops);
    Xprof__OverviewPageAnalysis *analysis = MESSAGE_NEW(arena, xprof__overview_page_analysis);
    add_top_ops(arena, analysis, &device_ops, device.self_ps);
    double device_ps = device.self_ps + device.idle_ps;
    analysis->device_idle_time_percent = percent(device.idle_ps, device_ps);
    analysis->host_idle_time_percent = percent(host.idle_ps, host.self_ps + host.idle_ps);
    analysis->host_tf_op_percent = percent(host.calls, host.calls + device.calls);
    analysis->device_tf_op_percent = percent(device.calls, host.calls + device.calls);
    analysis->host_op_time_eager_percent = percent(host.eager_ps, host.self_ps);
    analysis->device_op_time_eager_percent = percent(device.eager_ps, device.self_ps);
    analysis->device_op_time_outside_compilation_percent =
        percent(outside_compilation_ps(pod), device.self_ps);
    if (pod->perf_env) {
        analysis->flop_rate_utilization_relative_to_roofline_percent =
            percent(device.flops, device_ps * pod->perf_env->peak_tera_flops_per_second);
        analysis->memory_bw_utilization_relative_to_hw_limit_percent =
            percent(device.bytes,
                    device_ps / PS_PER_NS_REAL * pod->perf_env->peak_hbm_bw_giga_bytes_per_second);
    }
    const Xprof__PrecisionStats *precision = pod->device_ops.totals.precision_stats;
    if (precision) {
        double compute_ps = (double)precision->compute_16bit_ps + precision->compute_32bit_ps;
        analysis->device_compute_16bit_percent = percent(precision->compute_16bit_ps, compute_ps);
        analysis->device_compute_32bit_percent = percent(precision->compute_32bit_ps, compute_ps);
    }
    return analysis;
}

static int by_falling_expense(const void *left, const void *right)
{
    const Xprof__TfFunctionDb__TfFunctionsEntry *const *a = left, *const *b = right;
    return COMPARE((*b)->value->expensive_call_percent, (*a)->value->expensive_call_percent)
               ?: strcmp((*a)->key, (*b)->key);
}

static char *function_statement(const Pod *pod, Arena *arena)
{
    Xprof__TfFunctionDb *functions = pod_tf_functions(pod, arena);
    SORT(functions->tf_functions, functions->n_tf_functions, by_falling_expense);
    g_autoptr(GString) names = g_string_new("");
    for (size_t i = 0; i < MIN(functions->n_tf_functions, FUNCTIONS_NAMED); i++) {
        if (functions->tf_functions[i]->value->expensive_call_percent < HIGH_TRACING)
            break;
        g_autofree char *name = g_markup_escape_text(functions->tf_functions[i]->key, -1);
        g_string_append_printf(names, "%s%s", i ? ", " : "", name);
    }
    if (!names->len)
        return "";
    return arena_printf(arena,
                        "Much of the time in %s goes to tracing or to eager calls. Keep the shapes "
                        "and Python arguments of a tf.function fixed.",
                        names->str);
}

static Xprof__GenericRecommendation *generic_advice(Arena *arena,
                                                    const Xprof__BottleneckAnalysis *found,
                                                    const Xprof__OverviewPageAnalysis *analysis)
{
    Xprof__GenericRecommendation *advice = MESSAGE_NEW(arena, xprof__generic_recommendation);
    advice->kernel_launch_bottleneck = found->kernel_launch_classification;
    advice->kernel_launch_statement = found->kernel_launch_statement;
    advice->all_other_bottleneck = found->all_other_classification;
    advice->all_other_statement = found->all_other_statement;
    advice->device_collectives_bottleneck = found->device_collectives_classification;
    advice->device_collectives_statement = found->device_collectives_statement;
    if (analysis->device_compute_32bit_percent > 100 - LOW_16_BIT)
        advice->precision_statement =
            arena_printf(arena,
                         "Judging by kernel names and shapes, %.1f%% of the device compute is "
                         "16-bit. Mixed precision may be faster.",
                         analysis->device_compute_16bit_percent);
    return advice;
}

static Xprof__OverviewPageRecommendation *recommend(const Pod *pod, Arena *arena,
                                                    const Xprof__OverviewPage *page)
{
    Xprof__OverviewPageRecommendation *advice =
        MESSAGE_NEW(arena, xprof__overview_page_recommendation);
    const Xprof__OverviewPageAnalysis *analysis = page->analysis;
    const void *bottleneck = page->input_analysis->recommendation->bottleneck_analysis->value;
    input_judge(arena, page->input_analysis, &advice->bottleneck, &advice->statement);
    if (page->input_analysis->tag)
        advice->output_statement =
            ((const Xprof__TpuBottleneckAnalysis *)bottleneck)->output_statement;
    else
        advice->recommendation = packed_new(arena, generic_advice(arena, bottleneck, analysis));
    advice->tf_function_statement_html = function_statement(pod, arena);
    double eager =
        MAX(analysis->host_op_time_eager_percent, analysis->device_op_time_eager_percent);
    if (eager > HIGH_EAGER)
        advice->eager_statement_html = arena_printf(
            arena, "%.1f%% of the op time on the %s is eager. Move that work into a tf.function.",
            eager, eager == analysis->device_op_time_eager_percent ? "devices" : "hosts");
    if (analysis->device_op_time_outside_compilation_percent > HIGH_OUTSIDE_COMPILATION)
        advice->outside_compilation_statement_html = arena_printf(
            arena, "%.1f%% of the devices' op time goes to ops that run on the host instead.",
            analysis->device_op_time_outside_compilation_percent);
    return advice;
}

static Xprof__OverviewPageRunEnvironment *environment_of(const Pod *pod, Arena *arena)
{
    const Xprof__RunEnvironment *run = pod_run_environment(pod, arena);
    Xprof__OverviewPageRunEnvironment *shown =
        MESSAGE_NEW(arena, xprof__overview_page_run_environment);
    shown->host_count = run->host_count;
    shown->task_count = run->task_count;
    shown->device_type = run->device_type;
    shown->device_core_count = run->device_core_count;
    for (size_t i = 0; i < run->n_hostnames; i++) {
        Xprof__OverviewPageRunEnvironment__HostnamesEntry *entry = MESSAGE_ADD(
            arena, shown, hostnames, xprof__overview_page_run_environment__hostnames_entry);
        entry->key = run->hostnames[i]->key;
        entry->value = true;
    }
    return shown;
}

static bool run(ToolCall *call, G_GNUC_UNUSED GError **error)
{
    Xprof__OverviewPage *page = MESSAGE_NEW(call->arena, xprof__overview_page);
    page->input_analysis = input_analysis_new(call->pod, call->arena);
    page->analysis = analyze(call->pod, call->arena);
    page->recommendation = recommend(call->pod, call->arena, page);
    page->run_environment = environment_of(call->pod, call->arena);
    page->diagnostics = page->input_analysis->diagnostics;
    return tool_print(call, page);
}

const Tool overview_page_tool = {
    .name = "overview_page",
    .summary = "Step time, where it goes, the top device ops, and advice",
    .needs_pod = true,
    .run = run,
};
