/* Adding one summary's tables to the pod's. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "merge/pod/programs.h"
#include "merge/pod/stages.h"
#include "merge/summary/device/kernel_key.h"
#include "merge/summary/op_rows.h"
#include "proto/message.h"

static uint32_t intern(Pod *pod, const char *text)
{
    return names_intern(&pod->names, pod->arena, text, strlen(text));
}

static Xprof__OpMetrics *new_row(Pod *pod, const Xprof__OpMetrics *like, const PodProgram *program)
{
    Xprof__OpMetrics *row = message_clone(pod->arena, like);
    row->program = program ? program->label : "";
    /* Entries are appended to this list, which needs it to have been built that way. */
    row->n_memory_accessed_breakdown = 0;
    return row;
}

static void add_metrics(Xprof__OpMetrics *sum, const Xprof__OpMetrics *op)
{
    sum->min_time_ps = MIN(sum->min_time_ps, op->min_time_ps);
    sum->occurrences += op->occurrences;
    sum->time_ps += op->time_ps;
    sum->self_time_ps += op->self_time_ps;
    sum->upstream_wait_ps += op->upstream_wait_ps;
    sum->flops += op->flops;
    sum->flops_v2 += op->flops_v2;
    sum->model_flops += op->model_flops;
    sum->model_flops_v2 += op->model_flops_v2;
    sum->bytes_accessed += op->bytes_accessed;
    sum->num_cores += op->num_cores;
    sum->is_eager |= op->is_eager;
}

static void add_totals(Pod *pod, Xprof__OpMetricsDb *sum, const Xprof__OpMetricsDb *table)
{
    sum->total_time_ps += table->total_time_ps;
    sum->total_op_time_ps += table->total_op_time_ps;
    sum->total_host_infeed_enq_duration_ps += table->total_host_infeed_enq_duration_ps;
    sum->total_host_infeed_enq_start_timestamp_ps_diff +=
        table->total_host_infeed_enq_start_timestamp_ps_diff;
    if (!table->precision_stats)
        return;
    if (!sum->precision_stats)
        sum->precision_stats = MESSAGE_NEW(pod->arena, xprof__precision_stats);
    sum->precision_stats->compute_16bit_ps += table->precision_stats->compute_16bit_ps;
    sum->precision_stats->compute_32bit_ps += table->precision_stats->compute_32bit_ps;
}

/* The summary that is being added. */
typedef struct {
    const Podprof__Summary *summary;
    uint32_t trace;
    Index modules, programs; /* by id: into the summary's modules, and into Pod.programs */
} Source;

/* Released summaries name an op's program only through its module. Their ops outside XLA have the
 * id 0, as a program may. */
static const PodProgram *program_of(Pod *pod, Source *source, const Xprof__OpMetrics *op)
{
    uint64_t id = op->hlo_module_id;
    if (!id && !*op->program && !*op->long_name)
        return NULL;
    uint32_t known = index_find(&source->programs, id, 0);
    if (known != INDEX_NONE)
        return pod->programs.at[known];
    PodProgram wanted = {id, .name = op->program};
    uint32_t position = index_find(&source->modules, id, 0);
    if (position != INDEX_NONE) {
        const Podprof__Module *module = source->summary->modules[position];
        wanted = (PodProgram){id, module->outline_hash, module->name, true};
    } else if (!*op->program) {
        return NULL;
    }
    const PodProgram *program = pod_add_program(pod, wanted, pod->traces.at[source->trace].name);
    index_add(&source->programs, id, 0, program->position);
    return program;
}

static void fold_ops(Pod *pod, OpTable *sum, const Xprof__OpMetricsDb *table, Source *source)
{
    add_totals(pod, &sum->totals, table);
    for (size_t i = 0; i < table->n_metrics_db; i++) {
        const Xprof__OpMetrics *op = table->metrics_db[i];
        XXH128_hash_t key = XXH3_128bits_withSeed(op->name, strlen(op->name), op->hlo_module_id);
        const PodProgram *program = program_of(pod, source, op);
        uint32_t position =
            index_add(&sum->positions, key.low64,
                      key.high64 + (program ? program->position + 1 : 0), sum->ops.count);
        if (position == sum->ops.count)
            VEC_PUSH(&sum->ops, (PodOp){new_row(pod, op, program), program});
        else
            add_metrics(sum->ops.at[position].metrics, op);
        PodOp *row = &sum->ops.at[position];
        for (size_t j = 0; j < op->n_memory_accessed_breakdown; j++)
            op_add_memory_accessed(pod->arena, row->metrics, op->memory_accessed_breakdown[j]);
        shares_add(&row->shares, (Share){source->trace, op->occurrences, op->self_time_ps});
    }
}

static void fold_op_tables(Pod *pod, const Podprof__Summary *summary, uint32_t trace)
{
    Source source = {summary, trace};
    for (size_t i = 0; i < summary->n_modules; i++)
        index_add(&source.modules, summary->modules[i]->program_id, 0, i);
    fold_ops(pod, &pod->host_ops, summary->host_ops, &source);
    fold_ops(pod, &pod->device_ops, summary->device_ops, &source);
    index_clear(&source.modules);
    index_clear(&source.programs);
}

static void fold_kernel(Pod *pod, const Xprof__KernelReport *report, uint32_t trace)
{
    void *found;
    size_t position = pod->kernels.count;
    if (g_hash_table_lookup_extended(pod->kernel_positions, report, NULL, &found)) {
        position = GPOINTER_TO_SIZE(found);
        Xprof__KernelReport *sum = pod->kernels.at[position].report;
        sum->occurrences += report->occurrences;
        sum->total_duration_ns += report->total_duration_ns;
        sum->min_duration_ns = MIN(sum->min_duration_ns, report->min_duration_ns);
        sum->max_duration_ns = MAX(sum->max_duration_ns, report->max_duration_ns);
    } else {
        VEC_PUSH(&pod->kernels, (PodKernel){message_clone(pod->arena, report)});
        g_hash_table_insert(pod->kernel_positions, VEC_LAST(&pod->kernels).report,
                            GSIZE_TO_POINTER(position));
    }
    uint64_t time_ps = report->total_duration_ns * 1000;
    shares_add(&pod->kernels.at[position].shares, (Share){trace, report->occurrences, time_ps});
}

static void fold_module(Pod *pod, const Podprof__Module *module)
{
    uint32_t position = index_add(&pod->module_positions, module->program_id,
                                  intern(pod, module->name), pod->modules.count);
    if (position == pod->modules.count)
        VEC_PUSH(&pod->modules, message_clone(pod->arena, module));
    Podprof__Module *known = pod->modules.at[position];
    known->peak_memory_bytes = MAX(known->peak_memory_bytes, module->peak_memory_bytes);
}

static void fold_function(Pod *pod, const Podprof__FunctionCalls *calls)
{
    uint32_t position = index_add(&pod->function_positions, calls->mode, intern(pod, calls->name),
                                  pod->functions.count);
    if (position == pod->functions.count) {
        VEC_PUSH(&pod->functions, message_clone(pod->arena, calls));
        return;
    }
    Podprof__FunctionCalls *sum = pod->functions.at[position];
    sum->count += calls->count;
    sum->self_time_ps += calls->self_time_ps;
    sum->tracing_count = MAX(sum->tracing_count, calls->tracing_count);
}

static bool checksum_differs(const Podprof__TraceRecord *record, uint64_t checksum)
{
    return record && record->checksum[0] &&
           g_ascii_strtoull(record->checksum, NULL, 16) != checksum;
}

void pod_fold_profile(Pod *pod, const Input *input, const Podprof__Summary *summary)
{
    uint32_t trace = pod->traces.count;
    if (!trace) {
        xprof__op_metrics_db__init(&pod->host_ops.totals);
        xprof__op_metrics_db__init(&pod->device_ops.totals);
        pod->kernel_positions = g_hash_table_new(kernel_key_hash, kernel_key_equal);
    }
    const Podprof__Profile *profile = message_clone(pod->arena, summary->profile);
    VEC_PUSH(&pod->traces, (PodTrace){.name = input->name,
                                      .input = input,
                                      .profile = profile,
                                      .checksum_differs = checksum_differs(
                                          input->record, summary->trace_checksum)});
    if (!trace || profile->hardware > pod->hardware) {
        pod->hardware = profile->hardware;
        pod->device_type = profile->device_type;
    }
}

void pod_fold_tables(Pod *pod, uint32_t trace, const Podprof__Summary *summary)
{
    /* The peak rates come from the trace that gave the pod its device type. */
    if (pod->traces.at[trace].profile->device_type == pod->device_type)
        pod->perf_env = summary->perf_env ? message_clone(pod->arena, summary->perf_env) : NULL;
    fold_op_tables(pod, summary, trace);
    for (size_t i = 0; i < summary->n_kernels; i++)
        fold_kernel(pod, summary->kernels[i], trace);
    for (size_t i = 0; i < summary->n_modules; i++)
        fold_module(pod, summary->modules[i]);
    for (size_t i = 0; i < summary->n_functions; i++)
        fold_function(pod, summary->functions[i]);
}

void pod_fold(Pod *pod, const Input *input, const Podprof__Summary *summary)
{
    pod_fold_profile(pod, input, summary);
    pod_fold_tables(pod, pod->traces.count - 1, summary);
}

static int compare_kernels(const void *left, const void *right)
{
    const Xprof__KernelReport *a = ((const PodKernel *)left)->report,
                              *b = ((const PodKernel *)right)->report;
    return COMPARE(b->total_duration_ns, a->total_duration_ns) ?: kernel_key_compare(a, b);
}

void pod_finish_tables(Pod *pod)
{
    VEC_SORT(&pod->kernels, compare_kernels);
    char *command_buffers = pod_command_buffer_advice(pod, pod->arena);
    if (command_buffers)
        VEC_PUSH(&pod->warnings, command_buffers);
}

void pod_finish_folding(Pod *pod)
{
    pod_finish_tables(pod);
    VEC_EACH(trace, &pod->traces) {
        bool lacks_device = pod->hardware > XPROF__HARDWARE_TYPE__CPU_ONLY &&
                            trace->profile->hardware <= XPROF__HARDWARE_TYPE__CPU_ONLY;
        trace->first_core = pod->cores.count;
        for (size_t i = 0; !lacks_device && i < trace->profile->n_cores; i++)
            VEC_PUSH(&pod->cores, (PodCore){trace - pod->traces.at, trace->profile->cores[i]});
        trace->end_core = pod->cores.count;
    }
}
