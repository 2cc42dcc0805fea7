#include "merge/views/pod_viewer.h"

#include "merge/views/breakdown.h"
#include "proto/message.h"

#define PS_PER_US 1e6

static Xprof__PodStatsRecord *describe_cell(const Pod *pod, const PodStep *step,
                                            const PodCell *cell, Arena *arena)
{
    const PodCore *core = &pod->cores.at[cell->core];
    Breakdown breakdown = {0};
    breakdown_add(&breakdown, cell->data);
    Xprof__PodStatsRecord *record = MESSAGE_NEW(arena, xprof__pod_stats_record);
    record->host_name = pod->traces.at[core->trace].name;
    record->chip_id = core->data->ordinal;
    record->node_id = core->data->is_sparse_core;
    record->step_num = step->number;
    record->total_duration_us = breakdown.duration_ps / PS_PER_US;
    record->bottleneck = column_name(breakdown_bottleneck(&breakdown));
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        Xprof__PodStatsRecord__StepBreakdownUsEntry *entry = MESSAGE_ADD(
            arena, record, step_breakdown_us, xprof__pod_stats_record__step_breakdown_us_entry);
        entry->key = column + 1;
        entry->value = breakdown.column_ps[column] / PS_PER_US;
    }
    return record;
}

Xprof__PodViewerDatabase *pod_viewer_build(const Pod *pod, Arena *arena)
{
    Xprof__PodViewerDatabase *out = MESSAGE_NEW(arena, xprof__pod_viewer_database);
    out->device_type = pod->device_type;
    out->diagnostics = pod_diagnostics(pod, arena);
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        Xprof__StepBreakdownEvents *legend =
            MESSAGE_ADD(arena, out, step_breakdown_events, xprof__step_breakdown_events);
        legend->id = column + 1;
        legend->name = column_name(column);
    }
    out->pod_stats_sequence = MESSAGE_NEW(arena, xprof__pod_stats_sequence);
    VEC_EACH(step, &pod->steps) {
        Xprof__PodStatsMap *cores =
            MESSAGE_ADD(arena, out->pod_stats_sequence, pod_stats_map, xprof__pod_stats_map);
        cores->step_num = step->number;
        VEC_EACH(cell, &step->cells) {
            Xprof__PodStatsMap__PodStatsPerCoreEntry *entry = MESSAGE_ADD(
                arena, cores, pod_stats_per_core, xprof__pod_stats_map__pod_stats_per_core_entry);
            entry->key = cell->core;
            entry->value = describe_cell(pod, step, cell, arena);
        }
    }
    return out;
}
