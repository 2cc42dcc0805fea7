/* The heat map and the pod viewer. Where the steps do not all fit, they are cut into equal runs,
 * and each run is shown by its worst. */
#include <math.h>

#include "merge/report/sections.h"
#include "merge/views/breakdown.h"

enum { HEAT_MAP_CELLS = 100000, VIEWER_VALUES = 700000 };

static size_t runs_that_fit(const Pod *pod, size_t budget, size_t cost_of_step)
{
    return MIN(pod->steps.count, MAX(budget / MAX(cost_of_step, 1), 1));
}

static size_t first_step_of_run(const Pod *pod, size_t run, size_t runs)
{
    return run * pod->steps.count / runs;
}

static void add_to_column(const Pod *pod, const Verdict *verdict, size_t step, float *lateness,
                          float *duration)
{
    const double *lateness_ps = verdict->lateness_ps[step];
    for (size_t trace = 0; lateness_ps && trace < pod->traces.count; trace++)
        lateness[trace] = fmax(lateness[trace], lateness_ps[trace] / PS_PER_MS);
    VEC_EACH(cell, &pod->steps.at[step].cells) {
        uint32_t trace = pod->cores.at[cell->core].trace;
        duration[trace] = fmax(duration[trace], cell->data->duration_ps / PS_PER_MS);
    }
}

Podprof__Report__HeatMap *report_heat_map(const Pod *pod, const Verdict *verdict, Arena *arena)
{
    Podprof__Report__HeatMap *map = MESSAGE_NEW(arena, podprof__report__heat_map);
    size_t hosts = pod->traces.count, runs = runs_that_fit(pod, HEAT_MAP_CELLS, hosts);
    float *lateness = report_matrix(&map->lateness, runs * hosts, arena);
    float *duration = report_matrix(&map->duration, runs * hosts, arena);
    for (size_t run = 0; run < runs; run++) {
        size_t first = first_step_of_run(pod, run, runs);
        size_t end = first_step_of_run(pod, run + 1, runs);
        MESSAGE_APPEND(arena, map, first_steps, pod->steps.at[first].number);
        MESSAGE_APPEND(arena, map, last_steps, pod->steps.at[end - 1].number);
        for (size_t step = first; step < end; step++)
            add_to_column(pod, verdict, step, lateness + run * hosts, duration + run * hosts);
    }
    return map;
}

static const PodStep *latest_step(const Pod *pod, const Verdict *verdict, size_t first, size_t end)
{
    size_t hosts = pod->traces.count, latest = first;
    double most = -INFINITY;
    for (size_t step = first; step < end; step++) {
        const double *lateness_ps = verdict->lateness_ps[step];
        for (size_t host = 0; lateness_ps && host < hosts; host++) {
            latest = lateness_ps[host] > most ? step : latest;
            most = fmax(most, lateness_ps[host]);
        }
    }
    return &pod->steps.at[latest];
}

/* Writes the mean of `sum` as one row of a matrix whose columns are the viewer's parts. */
static void put_mean(const Podprof__Report__Viewer *viewer, float *matrix, size_t row,
                     const Breakdown *sum)
{
    for (size_t part = 0; sum->steps && part < viewer->n_parts; part++)
        matrix[row * viewer->n_parts + part] =
            sum->column_ps[viewer->part_ids[part]] / PS_PER_MS / sum->steps;
}

static void add_means(Podprof__Report__Viewer *viewer, const Pod *pod, Arena *arena)
{
    g_autofree Breakdown *sums = g_new0(Breakdown, pod->cores.count);
    Breakdown all = {0};
    VEC_EACH(step, &pod->steps) {
        VEC_EACH(cell, &step->cells) {
            breakdown_add(&sums[cell->core], cell->data);
            breakdown_add(&all, cell->data);
        }
    }
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        if (all.column_ps[column]) {
            MESSAGE_APPEND(arena, viewer, parts, column_name(column));
            MESSAGE_APPEND(arena, viewer, part_ids, column);
        }
    }
    float *cores = report_matrix(&viewer->core_means, pod->cores.count * viewer->n_parts, arena);
    for (size_t i = 0; i < pod->cores.count; i++)
        put_mean(viewer, cores, i, &sums[i]);
    float *hosts = report_matrix(&viewer->host_means, pod->traces.count * viewer->n_parts, arena);
    for (size_t i = 0; i < pod->traces.count; i++) {
        Breakdown sum = breakdown_of_trace(pod, &pod->traces.at[i]);
        put_mean(viewer, hosts, i, &sum);
    }
}

Podprof__Report__Viewer *report_viewer(const Pod *pod, const Verdict *verdict, Arena *arena)
{
    Podprof__Report__Viewer *viewer = MESSAGE_NEW(arena, podprof__report__viewer);
    VEC_EACH(core, &pod->cores) {
        MESSAGE_APPEND(arena, viewer, core_names, core->data->name);
        if (core->data->is_sparse_core)
            MESSAGE_APPEND(arena, viewer, sparse_cores, core - pod->cores.at);
    }
    add_means(viewer, pod, arena);

    size_t values_per_step = pod->cores.count * viewer->n_parts;
    size_t runs = runs_that_fit(pod, VIEWER_VALUES, values_per_step);
    float *matrix = report_matrix(&viewer->by_step, runs * values_per_step, arena);
    viewer->steps_left_out = pod->steps.count - runs;
    for (size_t run = 0; run < runs; run++) {
        const PodStep *step = latest_step(pod, verdict, first_step_of_run(pod, run, runs),
                                          first_step_of_run(pod, run + 1, runs));
        MESSAGE_APPEND(arena, viewer, steps, step->number);
        VEC_EACH(cell, &step->cells) {
            Breakdown breakdown = {0};
            breakdown_add(&breakdown, cell->data);
            put_mean(viewer, matrix, run * pod->cores.count + cell->core, &breakdown);
        }
    }
    return viewer;
}
