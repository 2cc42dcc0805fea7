/* TPUs. Each TensorCore and SparseCore is a core, with a line each for steps, programs and ops. */
#include "merge/summary/device/tpu.h"

#include "merge/dialect/xla.h"
#include "merge/summary/device/device_model.h"

/* Interned first, so that a type whose category was never set has this one. */
static const char unknown[] = "unknown";

TimeKind tpu_time_kind(const char *category)
{
    static const TimeKind kinds[] = {
        [XLA_COMPUTE] = TIME_COMPUTE_32,
        [XLA_COLLECTIVE] = TIME_COLLECTIVE,
        [XLA_FROM_HOST] = TIME_DEVICE_WAIT_HOST,
        [XLA_TO_HOST] = TIME_DEVICE_TO_HOST,
        [XLA_BETWEEN_DEVICES] = TIME_DEVICE_TO_DEVICE,
    };
    return kinds[xla_category_work(category)];
}

static void list_work(const Trace *trace, CoreSource *core)
{
    core->tpu_ops = tpu_ops_list(trace, core->plane);
}

static void find_categories(Summarizer *summarizer, const Plane *plane)
{
    Names *names = &summarizer->tpu_categories;
    for (uint32_t i = plane->first_type; i < plane->end_type; i++) {
        Stat stat = stat_find(type_stats(plane, &summarizer->trace->types.at[i]), "hlo_category");
        Wire text = stat.kind ? stat.text : wire_over(unknown, strlen(unknown));
        summarizer->tpu_category_of_type[i] =
            names_intern(names, summarizer->arena, text.at, wire_size(text));
        summarizer->collective_types[i] = xla_tpu_op_is_collective(
            tpu_category(summarizer, i), tpu_op_name(&summarizer->trace->types.at[i]));
    }
}

static void classify_types(Summarizer *summarizer)
{
    summarizer->tpu_category_of_type =
        arena_array(summarizer->arena, uint32_t, summarizer->trace->types.count);
    names_intern(&summarizer->tpu_categories, summarizer->arena, unknown, strlen(unknown));
    VEC_EACH(core, &summarizer->cores)
        find_categories(summarizer, core->plane);
}

const DeviceKind tpu_device = {
    .hardware = XPROF__HARDWARE_TYPE__TPU,
    .plane_kinds = 1 << PLANE_TPU | 1 << PLANE_SPARSE_CORE,
    .no_work_advice = NO_WORK_ON_A_DEVICE,
    .describe = describe_tpu_model,
    .list_work = list_work,
    .classify_types = classify_types,
    .measure_steps = tpu_measure_steps,
    .count_ops = tpu_count_ops,
    .find_collectives = tpu_find_collectives,
    .list_ledger_work = tpu_list_ledger_work,
};
