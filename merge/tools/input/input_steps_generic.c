/* Steps on CPUs and GPUs. A synchronous job waits for its slowest input, so each step is shown as
 * the trace with the most input time saw it. */
#include "merge/tools/input/input_analysis.h"

enum { MODERATE_PERCENT = 3, HIGH_PERCENT = 15 };

/* One trace's step: the mean over its cores. */
typedef struct {
    const PodTrace *trace;
    const char *name;
    double step_ms, input_ms, ms[TIME_KIND_COUNT];
} TraceStep;

typedef struct {
    Series step, input, input_percent, unknown, output, compute, device_to_device, host_compute,
        compile, launch, wait_input, host_to_device, collectives;
} Columns;

static TraceStep average_cells(const PodTrace *trace, const PodCell *cells, size_t count)
{
    TraceStep mean = {trace, trace->profile->steps[cells->data->step]->name};
    double scale = PS_PER_MS_REAL * count;
    for (const PodCell *cell = cells; cell != cells + count; cell++) {
        mean.step_ms += cell->data->duration_ps / scale;
        mean.input_ms += time_input_ps(cell->data->time_ps) / scale;
        for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
            mean.ms[kind] += cell->data->time_ps[kind] / scale;
    }
    return mean;
}

static TraceStep most_input(const Pod *pod, const PodStep *step)
{
    TraceStep worst = {0};
    for (size_t first = 0, end = 0; first < step->cells.count; first = end) {
        const PodTrace *trace = &pod->traces.at[pod->cores.at[step->cells.at[first].core].trace];
        while (end < step->cells.count && step->cells.at[end].core < trace->end_core)
            end++;
        TraceStep mean = average_cells(trace, &step->cells.at[first], end - first);
        if (!worst.trace ||
            (COMPARE(mean.input_ms, worst.input_ms) ?: COMPARE(mean.step_ms, worst.step_ms)) > 0)
            worst = mean;
    }
    return worst;
}

static double note(Series *column, double value)
{
    series_add(column, value);
    return value;
}

static Xprof__PerGenericStepDetails *details_of(Arena *arena, uint32_t number,
                                                const TraceStep *step, Columns *columns)
{
    Xprof__PerGenericStepDetails *row = MESSAGE_NEW(arena, xprof__per_generic_step_details);
    const double *ms = step->ms;
    row->step_number = number;
    row->step_name = *step->name ? (char *)step->name : arena_printf(arena, "%u", number);
    row->trace = step->trace->name;
    row->step_time_ms = note(&columns->step, step->step_ms);
    row->unknown_time_ms = note(&columns->unknown, ms[TIME_UNKNOWN]);
    row->output_ms = note(&columns->output, ms[TIME_DEVICE_TO_HOST]);
    row->device_compute_ms = note(&columns->compute, ms[TIME_COMPUTE_16] + ms[TIME_COMPUTE_32]);
    row->device_to_device_ms = note(&columns->device_to_device, ms[TIME_DEVICE_TO_DEVICE]);
    row->device_collectives_ms = note(&columns->collectives, ms[TIME_COLLECTIVE]);
    row->host_compute_ms = note(&columns->host_compute, ms[TIME_HOST_COMPUTE]);
    row->host_compile_ms = note(&columns->compile, ms[TIME_COMPILE]);
    row->host_prepare_ms = note(&columns->launch, ms[TIME_KERNEL_LAUNCH]);
    row->host_wait_input_ms = note(&columns->wait_input, ms[TIME_HOST_WAIT_INPUT]);
    row->host_to_device_ms =
        note(&columns->host_to_device, ms[TIME_HOST_TO_DEVICE] + ms[TIME_DEVICE_WAIT_HOST]);
    series_add(&columns->input, step->input_ms);
    series_add(&columns->input_percent, percent(step->input_ms, step->step_ms));
    return row;
}

static Xprof__GenericStepTimeBreakdown *summarize(Arena *arena, const Columns *columns)
{
    Xprof__GenericStepTimeBreakdown *all = MESSAGE_NEW(arena, xprof__generic_step_time_breakdown);
    all->unknown_time_ms_summary = series_summary(&columns->unknown, arena);
    all->output_ms_summary = series_summary(&columns->output, arena);
    all->device_compute_ms_summary = series_summary(&columns->compute, arena);
    all->device_to_device_ms_summary = series_summary(&columns->device_to_device, arena);
    all->device_collectives_ms_summary = series_summary(&columns->collectives, arena);
    all->host_compute_ms_summary = series_summary(&columns->host_compute, arena);
    all->host_prepare_ms_summary = series_summary(&columns->launch, arena);
    all->host_compile_ms_summary = series_summary(&columns->compile, arena);
    all->host_wait_input_ms_summary = series_summary(&columns->wait_input, arena);
    all->host_to_device_ms_summary = series_summary(&columns->host_to_device, arena);
    all->input_ms_summary = series_summary(&columns->input, arena);
    return all;
}

static void judge(Arena *arena, double share, const char *what, char **classification,
                  char **statement)
{
    *classification = share >= HIGH_PERCENT       ? "high"
                      : share >= MODERATE_PERCENT ? "moderate"
                                                  : "no";
    if (share >= MODERATE_PERCENT)
        *statement = arena_printf(arena, "%.1f%% of the step time goes to %s.", share, what);
}

static Xprof__BottleneckAnalysis *find_bottleneck(Arena *arena, const Columns *columns,
                                                  InputAnalysis *analysis)
{
    Xprof__BottleneckAnalysis *found = MESSAGE_NEW(arena, xprof__bottleneck_analysis);
    double total = columns->step.sum, collectives = percent(columns->collectives.sum, total);
    found->input_percent = analysis->input_percent = percent(columns->input.sum, total);
    found->output_percent = analysis->output_percent = percent(columns->output.sum, total);
    found->compute_percent = analysis->compute_percent = percent(columns->compute.sum, total);
    double busy =
        found->input_percent + found->output_percent + found->compute_percent + collectives;
    found->idle_percent = analysis->idle_percent = total > 0 ? MAX(0, 100 - busy) : 0;
    input_judge(arena, analysis, &found->input_classification, &found->input_statement);
    judge(arena, percent(columns->launch.sum, total), "launching kernels",
          &found->kernel_launch_classification, &found->kernel_launch_statement);
    judge(arena, collectives, "collectives, which includes waiting for other devices",
          &found->device_collectives_classification, &found->device_collectives_statement);
    judge(arena, percent(columns->unknown.sum, total),
          "work that is not traced, such as Python code or I/O", &found->all_other_classification,
          &found->all_other_statement);
    return found;
}

void input_steps_generic(const Pod *pod, Arena *arena, InputAnalysis *analysis)
{
    Columns columns = {0};
    VEC_EACH(step, &pod->steps) {
        TraceStep worst = most_input(pod, step);
        if (worst.trace)
            MESSAGE_APPEND(arena, analysis, step_details,
                           packed_new(arena, details_of(arena, step->number, &worst, &columns)));
    }
    analysis->input_percent_summary = series_summary(&columns.input_percent, arena);
    analysis->step_time_breakdown = packed_new(arena, summarize(arena, &columns));
    analysis->recommendation->bottleneck_analysis =
        packed_new(arena, find_bottleneck(arena, &columns, analysis));
}
