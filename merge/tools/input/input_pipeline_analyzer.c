/* How much of the step goes to input, on which host, and in which ops. */
#include "merge/tools/input/input_analysis.h"
#include "merge/tools/tool.h"

enum { INPUT_BOUND_PERCENT = 10, HIGHLY_INPUT_BOUND_PERCENT = 20 };

static void measure_host(const Pod *pod, const PodTrace *trace, Xprof__HostInput *host)
{
    Series step_ms = {0}, input_ms = {0};
    for (uint32_t i = trace->first_core; i < trace->end_core; i++) {
        const Podprof__Core *core = pod->cores.at[i].data;
        if (core->is_sparse_core)
            continue;
        host->steps = MAX(host->steps, core->n_steps);
        for (size_t step = 0; step < core->n_steps; step++) {
            series_add(&step_ms, core->steps[step]->duration_ps / PS_PER_MS_REAL);
            series_add(&input_ms, time_input_ps(core->steps[step]->time_ps) / PS_PER_MS_REAL);
        }
    }
    host->trace = trace->name;
    host->step_time_ms = step_ms.mean;
    host->input_ms = input_ms.mean;
    host->input_percent = percent(input_ms.sum, step_ms.sum);
}

static void add_hosts(const Pod *pod, Arena *arena, InputAnalysis *analysis)
{
    double worst_percent = 0;
    VEC_EACH(trace, &pod->traces) {
        Xprof__HostInput *host = MESSAGE_ADD(arena, analysis, hosts, xprof__host_input);
        measure_host(pod, trace, host);
        if (host->input_percent > worst_percent) {
            worst_percent = host->input_percent;
            analysis->worst_host = host->trace;
        }
    }
}

static Xprof__StepSummary *step_time_summary(const Pod *pod, Arena *arena)
{
    Series step_ms = {0};
    VEC_EACH(step, &pod->steps) {
        int64_t longest_ps = 0;
        VEC_EACH(cell, &step->cells) {
            if (!pod->cores.at[cell->core].data->is_sparse_core)
                longest_ps = MAX(longest_ps, cell->data->duration_ps);
        }
        if (longest_ps)
            series_add(&step_ms, longest_ps / PS_PER_MS_REAL);
    }
    return series_summary(&step_ms, arena);
}

void input_judge(Arena *arena, const InputAnalysis *analysis, char **classification,
                 char **statement)
{
    double share = analysis->input_percent;
    if (!analysis->n_step_details) {
        *classification = "unknown";
        *statement = "Without steps there is no telling whether the job waits for input. The "
                     "diagnostics say why there are none.";
    } else if (share < INPUT_BOUND_PERCENT) {
        *classification = "device";
        *statement = arena_printf(
            arena, "The job is not input-bound: input takes %.1f%% of the step time.", share);
    } else {
        bool highly = share >= HIGHLY_INPUT_BOUND_PERCENT;
        g_autofree char *host = g_markup_escape_text(analysis->worst_host, -1);
        *classification = highly ? "host" : "both";
        *statement = arena_printf(
            arena, "The job is %s input-bound: input takes %.1f%% of the step time, most on %s.",
            highly ? "highly" : "moderately", share, host);
        bool has_stages = false;
        for (size_t i = 0; i < analysis->n_input_op_details; i++)
            has_stages |= !g_str_equal(analysis->input_op_details[i]->category, INPUT_OF_LOADER);
        analysis->recommendation->summary_next_step =
            has_stages ? "Run tf_data_bottleneck_analysis to find the slow stage."
                       : "Look at that host's input thread in trace_viewer.";
    }
}

InputAnalysis *input_analysis_new(const Pod *pod, Arena *arena)
{
    InputAnalysis *analysis = MESSAGE_NEW(arena, xprof__input_pipeline_analysis_result);
    const ProtobufCEnumValue *hardware =
        protobuf_c_enum_descriptor_get_value(&xprof__hardware_type__descriptor, pod->hardware);
    analysis->hardware_type = arena_strdup(arena, hardware ? hardware->name : "UNKNOWN_HARDWARE");
    analysis->tag = pod->hardware == XPROF__HARDWARE_TYPE__TPU;
    analysis->diagnostics = pod_diagnostics(pod, arena);
    analysis->recommendation = MESSAGE_NEW(arena, xprof__input_pipeline_analysis_recommendation);
    analysis->step_time_summary = step_time_summary(pod, arena);
    add_hosts(pod, arena, analysis);
    input_ops_analyze(pod, arena, analysis);
    (analysis->tag ? input_steps_tpu : input_steps_generic)(pod, arena, analysis);
    return analysis;
}

static bool run(ToolCall *call, G_GNUC_UNUSED GError **error)
{
    return tool_print(call, input_analysis_new(call->pod, call->arena));
}

const Tool input_pipeline_analyzer_tool = {
    .name = "input_pipeline_analyzer",
    .summary = "The share of each step spent on input, per host, and the worst host",
    .needs_pod = true,
    .run = run,
};
