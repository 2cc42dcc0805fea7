/* Steps on TPUs, each reduced over all cores of the pod. */
#include "merge/dialect/xla.h"
#include "merge/tools/input/input_analysis.h"

enum { IDLE_PERCENT = 3, COLLECTIVE_PERCENT = 6, OUTPUT_PERCENT = 5, HIGH_OUTPUT_PERCENT = 20 };

/* Milliseconds: over the cores of one step, or over the steps. */
typedef struct {
    Series step, compute, infeed, infeed_percent, outfeed, idle, transfer, collectives;
    Series sparse_step, sparse_compute, sparse_idle;
} Columns;

static double host_transfer_ms(const Podprof__Core *core, const Podprof__CoreStep *step)
{
    double ps = 0;
    for (size_t i = 0; i < MIN(core->n_categories, step->n_category_ps); i++)
        if (xla_category_is_host_transfer(core->categories[i]))
            ps += step->category_ps[i];
    return ps / PS_PER_MS_REAL;
}

static void add_core(Columns *cores, const Podprof__Core *core, const Podprof__CoreStep *step)
{
    double step_ms = step->duration_ps / PS_PER_MS_REAL;
    double idle_ms = step->time_ps[TIME_UNKNOWN] / PS_PER_MS_REAL;
    if (core->is_sparse_core) {
        series_add(&cores->sparse_step, step_ms);
        series_add(&cores->sparse_compute, step_ms - idle_ms);
        series_add(&cores->sparse_idle, idle_ms);
        return;
    }
    double infeed_ms = time_input_ps(step->time_ps) / PS_PER_MS_REAL;
    double outfeed_ms = step->time_ps[TIME_DEVICE_TO_HOST] / PS_PER_MS_REAL;
    series_add(&cores->step, step_ms);
    series_add(&cores->compute, step_ms - idle_ms - infeed_ms - outfeed_ms);
    series_add(&cores->infeed, infeed_ms);
    series_add(&cores->infeed_percent, percent(infeed_ms, step_ms));
    series_add(&cores->outfeed, outfeed_ms);
    series_add(&cores->transfer, host_transfer_ms(core, step));
    series_add(&cores->collectives, step->time_ps[TIME_COLLECTIVE] / PS_PER_MS_REAL);
}

/* NULL if only SparseCores have the step. */
static Xprof__PerTpuStepDetails *details_of(const Pod *pod, Arena *arena, const PodStep *step)
{
    Xprof__PerTpuStepDetails *row = MESSAGE_NEW(arena, xprof__per_tpu_step_details);
    Columns cores = {0};
    VEC_EACH(cell, &step->cells) {
        add_core(&cores, pod->cores.at[cell->core].data, cell->data);
        if (cores.infeed.most > row->tc_infeed_time_ms) {
            row->tc_infeed_time_ms = cores.infeed.most;
            row->coreid_max_infeed_time = cell->core;
        }
    }
    if (row->tc_infeed_time_ms > 0) {
        const PodCore *core = &pod->cores.at[row->coreid_max_infeed_time];
        row->max_infeed_time_core_name =
            arena_printf(arena, "%s:%u", pod->traces.at[core->trace].name, core->data->ordinal);
    }
    row->step_number = step->number;
    row->infeed_percent_average = cores.infeed_percent.mean;
    row->infeed_percent_minimum = cores.infeed_percent.least;
    row->infeed_percent_maximum = cores.infeed_percent.most;
    row->tc_compute_time_ms = cores.compute.least;
    row->tc_outfeed_time_ms = cores.outfeed.mean;
    row->tc_idle_time_ms =
        MAX(0, cores.step.least - cores.compute.least - cores.infeed.most - cores.outfeed.mean);
    row->host_transfer_ms = cores.transfer.most;
    row->all_reduce_compute_time_ms = cores.collectives.least;
    row->all_reduce_sync_time_ms = cores.collectives.most - cores.collectives.least;
    row->sc_step_time_ms = cores.sparse_step.mean;
    row->sc_compute_time_ms = cores.sparse_compute.least;
    row->sc_idle_time_ms = cores.sparse_idle.mean;
    return cores.step.count ? row : NULL;
}

static void add_step(Columns *steps, const Xprof__PerTpuStepDetails *row)
{
    series_add(&steps->compute, row->tc_compute_time_ms);
    series_add(&steps->infeed, row->tc_infeed_time_ms);
    series_add(&steps->infeed_percent, row->infeed_percent_maximum);
    series_add(&steps->outfeed, row->tc_outfeed_time_ms);
    series_add(&steps->idle, row->tc_idle_time_ms);
    series_add(&steps->transfer, row->host_transfer_ms);
    series_add(&steps->collectives, row->all_reduce_compute_time_ms + row->all_reduce_sync_time_ms);
    if (row->sc_step_time_ms > 0) {
        series_add(&steps->sparse_step, row->sc_step_time_ms);
        series_add(&steps->sparse_compute, row->sc_compute_time_ms);
        series_add(&steps->sparse_idle, row->sc_idle_time_ms);
    }
}

static Xprof__TpuStepTimeBreakdown *summarize(Arena *arena, const Columns *steps)
{
    Xprof__TpuStepTimeBreakdown *all = MESSAGE_NEW(arena, xprof__tpu_step_time_breakdown);
    all->tc_compute_ms_summary = series_summary(&steps->compute, arena);
    all->tc_infeed_ms_summary = series_summary(&steps->infeed, arena);
    all->tc_outfeed_ms_summary = series_summary(&steps->outfeed, arena);
    all->tc_idle_ms_summary = series_summary(&steps->idle, arena);
    all->host_transfer_ms_summary = series_summary(&steps->transfer, arena);
    if (steps->sparse_step.count) {
        Xprof__SparseCoreStepSummary *sparse = MESSAGE_NEW(arena, xprof__sparse_core_step_summary);
        sparse->sc_step_time_ms_summary = series_summary(&steps->sparse_step, arena);
        sparse->sc_compute_ms_summary = series_summary(&steps->sparse_compute, arena);
        sparse->sc_idle_ms_summary = series_summary(&steps->sparse_idle, arena);
        all->sparse_core_step_summary = sparse;
    }
    return all;
}

static char *state_share(Arena *arena, bool notable, double share, const char *what)
{
    return notable ? arena_printf(arena, "The TPUs spend %.1f%% of the step time %s.", share, what)
                   : "";
}

static Xprof__TpuBottleneckAnalysis *find_bottleneck(Arena *arena, const Columns *steps,
                                                     InputAnalysis *analysis)
{
    Xprof__TpuBottleneckAnalysis *found = MESSAGE_NEW(arena, xprof__tpu_bottleneck_analysis);
    double total = steps->compute.sum + steps->infeed.sum + steps->outfeed.sum + steps->idle.sum;
    found->input_percent = analysis->input_percent = percent(steps->infeed.sum, total);
    found->output_percent = analysis->output_percent = percent(steps->outfeed.sum, total);
    found->tc_idle_percent = analysis->idle_percent = percent(steps->idle.sum, total);
    found->compute_percent = analysis->compute_percent = percent(steps->compute.sum, total);
    input_judge(arena, analysis, &found->input_classification, &found->input_statement);

    bool output = found->output_percent >= OUTPUT_PERCENT;
    found->output_classification = found->output_percent >= HIGH_OUTPUT_PERCENT ? "host"
                                   : output                                     ? "both"
                                                                                : "device";
    found->output_statement = state_share(arena, output, found->output_percent, "on outfeed");

    bool idle = found->tc_idle_percent >= IDLE_PERCENT;
    found->tc_idle_classification = idle ? "yes" : "no";
    found->tc_idle_statement = state_share(arena, idle, found->tc_idle_percent,
                                           "idle, waiting for the host to launch work");

    /* One core's wait for input is the others' wait in the collective. */
    double share = percent(steps->collectives.sum, total);
    bool collectives = share - found->input_percent >= COLLECTIVE_PERCENT;
    found->all_reduce_classification = collectives ? "yes" : "no";
    found->all_reduce_statement = state_share(arena, collectives, share, "in collectives");
    return found;
}

void input_steps_tpu(const Pod *pod, Arena *arena, InputAnalysis *analysis)
{
    Columns steps = {0};
    VEC_EACH(step, &pod->steps) {
        Xprof__PerTpuStepDetails *row = details_of(pod, arena, step);
        if (!row)
            continue;
        add_step(&steps, row);
        MESSAGE_APPEND(arena, analysis, step_details, packed_new(arena, row));
    }
    analysis->input_percent_summary = series_summary(&steps.infeed_percent, arena);
    analysis->step_time_breakdown = packed_new(arena, summarize(arena, &steps));
    analysis->recommendation->bottleneck_analysis =
        packed_new(arena, find_bottleneck(arena, &steps, analysis));
}
