#include "merge/dialect/pytorch.h"
#include "merge/dialect/tensorflow.h"
#include "merge/dialect/tf_data.h"
#include "merge/tools/input/input_analysis.h"
#include "merge/views/framework_ops.h"

typedef enum { ENQUEUE, DEMANDED_READ, ADVANCED_READ, PREPROCESSING, LOADER, NOT_INPUT } Category;

static const struct {
    char *name, *advice;
} categories[NOT_INPUT] = {
    [ENQUEUE] = {"Enqueue", "Most input time goes to handing data to the device. Send fewer, "
                            "larger tensors, in the narrowest type that serves."},
    [DEMANDED_READ] = {"Demanded file read",
                       "Most input time goes to reading files just as they "
                       "are needed. Read ahead with interleave and prefetch."},
    [ADVANCED_READ] = {"Advanced file read",
                       "Most input time goes to reading files ahead. If steps wait for it, read "
                       "more files at once, or cache the data."},
    [PREPROCESSING] = {"Preprocessing", "Most input time goes to preprocessing. If steps wait for "
                                        "it, run maps in parallel, or do the work beforehand."},
    [LOADER] = {INPUT_OF_LOADER,
                "Most input time goes to waiting for a DataLoader. Raise its num_workers, "
                "and set pin_memory and persistent_workers."},
};

static Category category_of(const FrameworkOp *op)
{
    if (tensorflow_type_is_infeed(op->type) || g_str_equal(op->type, "MemcpyHToD"))
        return ENQUEUE;
    if (g_str_equal(op->type, PYTORCH_LOADER_TYPE))
        return LOADER;
    if (!g_str_equal(op->type, "Dataset"))
        return NOT_INPUT;
    if (!tf_data_iterator_reads_files(op->name))
        return PREPROCESSING;
    return tf_data_iterator_runs_ahead(op->name) ? ADVANCED_READ : DEMANDED_READ;
}

/* A stage's wait for an earlier one on another thread is that one's work, and counts once. */
static double work_ps(const FrameworkOp *op)
{
    return tf_data_iterator_only_waits(op->name)
               ? 0
               : op->self_time_ps - MIN(op->upstream_wait_ps, op->self_time_ps);
}

void input_ops_analyze(const Pod *pod, Arena *arena, InputAnalysis *analysis)
{
    g_auto(FrameworkOps) ops = framework_ops_on_hosts(pod, arena);
    double self_ps[NOT_INPUT + 1] = {0}, total_ps = 0;
    VEC_EACH(op, &ops) {
        self_ps[category_of(op)] += work_ps(op);
    }
    Category largest = 0;
    for (Category category = 0; category < NOT_INPUT; category++) {
        total_ps += self_ps[category];
        largest = self_ps[category] > self_ps[largest] ? category : largest;
    }
    VEC_EACH(op, &ops) {
        Category category = category_of(op);
        if (category == NOT_INPUT)
            continue;
        Xprof__InputOpDetails *details =
            MESSAGE_ADD(arena, analysis, input_op_details, xprof__input_op_details);
        details->op_name = op->name;
        details->category = categories[category].name;
        details->count = op->occurrences;
        details->time_in_ms = op->time_ps / PS_PER_MS_REAL;
        details->time_in_percent = percent(op->time_ps, total_ps);
        details->self_time_in_ms = work_ps(op) / PS_PER_MS_REAL;
        details->self_time_in_percent = percent(work_ps(op), total_ps);
    }
    Xprof__InputTimeBreakdown *sums = MESSAGE_NEW(arena, xprof__input_time_breakdown);
    sums->enqueue_us = self_ps[ENQUEUE] / PS_PER_US_REAL;
    sums->demanded_file_read_us = self_ps[DEMANDED_READ] / PS_PER_US_REAL;
    sums->advanced_file_read_us = self_ps[ADVANCED_READ] / PS_PER_US_REAL;
    sums->preprocessing_us = (self_ps[PREPROCESSING] + self_ps[LOADER]) / PS_PER_US_REAL;
    analysis->input_time_breakdown = sums;
    if (total_ps > 0)
        MESSAGE_APPEND(arena, analysis->recommendation, details, categories[largest].advice);
}
