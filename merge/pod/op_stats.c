/* The pod as upstream's OpStats. */
#include "merge/pod/pod.h"
#include "proto/packed.h"

static Xprof__OpMetricsDb *export_ops(const OpTable *table, Arena *arena)
{
    Xprof__OpMetricsDb *out = arena_copy(arena, &table->totals, sizeof table->totals);
    VEC_EACH(op, &table->ops)
        MESSAGE_APPEND(arena, out, metrics_db, op->metrics);
    return out;
}

static Xprof__GenericStepBreakdown *export_breakdown(const Podprof__Core *core,
                                                     const Podprof__CoreStep *step, Arena *arena)
{
    static const int32_t upstream_types[TIME_KIND_COUNT] = {0,   10,  60,  70,  80,  90, 100,
                                                            110, 120, 130, 140, 150, 170};
    Xprof__GenericStepBreakdown *out = MESSAGE_NEW(arena, xprof__generic_step_breakdown);
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++) {
        if (!step->time_ps[kind])
            continue;
        Xprof__GenericStepBreakdown__TypePsEntry *entry =
            MESSAGE_ADD(arena, out, type_ps, xprof__generic_step_breakdown__type_ps_entry);
        entry->key = upstream_types[kind];
        entry->value = step->time_ps[kind];
    }
    for (size_t i = 0; i < step->n_category_ps; i++) {
        Xprof__GenericStepBreakdown__CategoryPsEntry *entry =
            MESSAGE_ADD(arena, out, category_ps, xprof__generic_step_breakdown__category_ps_entry);
        entry->key = core->categories[i];
        entry->value = step->category_ps[i];
    }
    return out;
}

static Xprof__StepInfoResult *export_cell(const Pod *pod, const PodStep *step, const PodCell *cell,
                                          Arena *arena)
{
    const PodCore *core = &pod->cores.at[cell->core];
    const PodTrace *trace = &pod->traces.at[core->trace];
    Xprof__StepInfoResult *out = MESSAGE_NEW(arena, xprof__step_info_result);
    out->step_num = step->number;
    out->step_name = trace->profile->steps[cell->data->step]->name;
    if (trace->profile->step_source == PODPROF__PROFILE__STEP_SOURCE__INFERRED)
        out->step_name = arena_printf(arena, "inferred %u", step->number);
    out->begin_ps = MAX(cell->data->begin_ps + trace->shift_ps, 0);
    out->duration_ps = cell->data->duration_ps;
    out->step_breakdown = packed_new(arena, export_breakdown(core->data, cell->data, arena));
    return out;
}

static Xprof__StepDatabaseResult *export_steps(const Pod *pod, Arena *arena)
{
    Xprof__StepDatabaseResult *out = MESSAGE_NEW(arena, xprof__step_database_result);
    VEC_EACH(step, &pod->steps) {
        Xprof__PerCoreStepInfo *cores =
            MESSAGE_ADD(arena, out, step_sequence, xprof__per_core_step_info);
        cores->step_num = step->number;
        VEC_EACH(cell, &step->cells) {
            Xprof__PerCoreStepInfo__StepInfoPerCoreEntry *entry =
                MESSAGE_ADD(arena, cores, step_info_per_core,
                            xprof__per_core_step_info__step_info_per_core_entry);
            entry->key = cell->core;
            entry->value = export_cell(pod, step, cell, arena);
        }
    }
    return out;
}

static void export_cores(const Pod *pod, Xprof__OpStats *out, Arena *arena)
{
    VEC_EACH(core, &pod->cores) {
        Xprof__OpStats__CoreIdToDetailsEntry *entry =
            MESSAGE_ADD(arena, out, core_id_to_details, xprof__op_stats__core_id_to_details_entry);
        Xprof__CoreDetails *details = entry->value = MESSAGE_NEW(arena, xprof__core_details);
        entry->key = details->global_core_id = core - pod->cores.at;
        details->hostname = pod->traces.at[core->trace].name;
        details->device_ordinal = details->local_chip_id = core->data->ordinal;
        details->is_sparse_core = core->data->is_sparse_core;
    }
}

/* The map has room for one name an id; the first host's stands. */
static void export_programs(const Pod *pod, Xprof__OpStats *out, Arena *arena)
{
    g_auto(Index) seen = {0};
    VEC_EACH(module, &pod->modules) {
        size_t next = out->n_program_id_to_name_map;
        if (index_add(&seen, (*module)->program_id, 0, next) != next)
            continue;
        Xprof__OpStats__ProgramIdToNameMapEntry *entry = MESSAGE_ADD(
            arena, out, program_id_to_name_map, xprof__op_stats__program_id_to_name_map_entry);
        entry->key = (*module)->program_id;
        entry->value = (*module)->name;
    }
}

/* Ranks on one machine share a host name, so each trace counts as a host. */
Xprof__RunEnvironment *pod_run_environment(const Pod *pod, Arena *arena)
{
    Xprof__RunEnvironment *out = MESSAGE_NEW(arena, xprof__run_environment);
    out->host_count = out->task_count = pod->traces.count;
    out->device_type = pod->device_type;
    out->hardware_type = pod->hardware;
    VEC_EACH(trace, &pod->traces) {
        Xprof__RunEnvironment__HostnamesEntry *entry =
            MESSAGE_ADD(arena, out, hostnames, xprof__run_environment__hostnames_entry);
        entry->key = trace->name;
        entry->value = true;
        out->device_core_count += trace->profile->device_count;
    }
    return out;
}

static void add_calls(Xprof__TfFunction *function, const Podprof__FunctionCalls *calls,
                      Arena *arena)
{
    Xprof__TfFunction__MetricsEntry *added =
        MESSAGE_ADD(arena, function, metrics, xprof__tf_function__metrics_entry);
    added->key = calls->mode;
    added->value = MESSAGE_NEW(arena, xprof__tf_function_metrics);
    added->value->count = calls->count;
    added->value->self_time_ps = calls->self_time_ps;
    function->total_tracing_count = MAX(function->total_tracing_count, calls->tracing_count);
    double total_ps = 0, expensive_ps = 0;
    for (size_t i = 0; i < function->n_metrics; i++) {
        const Xprof__TfFunction__MetricsEntry *entry = function->metrics[i];
        total_ps += entry->value->self_time_ps;
        if (entry->key == XPROF__TF_FUNCTION_EXECUTION_MODE__EAGER_MODE ||
            entry->key == XPROF__TF_FUNCTION_EXECUTION_MODE__TRACED_MODE)
            expensive_ps += entry->value->self_time_ps;
    }
    function->expensive_call_percent = total_ps ? 100 * expensive_ps / total_ps : 0;
}

Xprof__TfFunctionDb *pod_tf_functions(const Pod *pod, Arena *arena)
{
    Xprof__TfFunctionDb *out = MESSAGE_NEW(arena, xprof__tf_function_db);
    g_auto(Names) names = {0};
    VEC_EACH(calls, &pod->functions) {
        uint32_t position = names_intern(&names, arena, (*calls)->name, strlen((*calls)->name));
        if (position == out->n_tf_functions) {
            Xprof__TfFunctionDb__TfFunctionsEntry *entry =
                MESSAGE_ADD(arena, out, tf_functions, xprof__tf_function_db__tf_functions_entry);
            entry->key = (*calls)->name;
            entry->value = MESSAGE_NEW(arena, xprof__tf_function);
        }
        add_calls(out->tf_functions[position]->value, *calls, arena);
    }
    return out;
}

Xprof__OpStats *pod_op_stats(const Pod *pod, Arena *arena)
{
    Xprof__OpStats *out = MESSAGE_NEW(arena, xprof__op_stats);
    out->host_op_metrics_db = export_ops(&pod->host_ops, arena);
    out->device_op_metrics_db = export_ops(&pod->device_ops, arena);
    out->perf_env = pod->perf_env;
    out->step_db = export_steps(pod, arena);
    out->run_environment = pod_run_environment(pod, arena);
    out->kernel_stats_db = MESSAGE_NEW(arena, xprof__kernel_stats_db);
    VEC_EACH(kernel, &pod->kernels)
        MESSAGE_APPEND(arena, out->kernel_stats_db, reports, kernel->report);
    out->tf_function_db = pod_tf_functions(pod, arena);
    out->diagnostics = pod_diagnostics(pod, arena);
    export_cores(pod, out, arena);
    export_programs(pod, out, arena);
    return out;
}
