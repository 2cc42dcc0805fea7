/* NVIDIA's and AMD's GPUs. Each is a core, whose lines are streams of kernels and copies. */
#include "merge/summary/device/gpu.h"

#include "merge/summary/device/device_model.h"
#include "merge/summary/group_calls.h"

Wire innermost_hlo_op(const KnownStats *stats)
{
    Wire name = stats_text(stats, STAT_HLO_OP);
    const uint8_t *colon = wire_done(&name) ? NULL : memrchr(name.at, ':', wire_size(name));
    return colon ? (Wire){colon + 1, name.end} : name;
}

/* Recorders before 2021 called it "level 0". */
Wire framework_op(const KnownStats *stats)
{
    return stats_text(stats, stats_have(stats, STAT_TF_OP) ? STAT_TF_OP : STAT_LEVEL_0);
}

static void list_work(const Trace *trace, CoreSource *core)
{
    core->gpu_uses = gpu_uses_find(trace, core->plane);
}

static void classify_types(Summarizer *summarizer)
{
    const EventType *types = summarizer->trace->types.at;
    VEC_EACH(core, &summarizer->cores) {
        for (uint32_t i = core->plane->first_type; i < core->plane->end_type; i++)
            summarizer->collective_types[i] = dialects_is_collective_kernel(types[i].name);
    }
}

static CollectiveCall name_call(Collectives *found, const Plane *plane, const Event *event)
{
    KnownStats stats;
    event_known_stats(found->summarizer->trace, plane, event, &stats);
    if (stats_have(&stats, STAT_COLLECTIVE_CALL))
        return group_call_name(found, plane, event);
    Wire name = stats_have(&stats, STAT_HLO_OP) ? innermost_hlo_op(&stats) : framework_op(&stats);
    if (wire_done(&name))
        name = wire_of_text(event_name(found->summarizer->trace, event));
    return (CollectiveCall){.name = collectives_name(found, name),
                            .module =
                                collectives_module(found, stats_text(&stats, STAT_HLO_MODULE))};
}

static void find_collectives(Collectives *found, const CoreSource *core)
{
    const Summarizer *summarizer = found->summarizer;
    const GpuUses *uses = &core->gpu_uses;
    g_autofree CollectiveCall *call_of_use = g_new0(CollectiveCall, uses->all.count + 1);
    bool any = false;
    VEC_EACH(use, &uses->all) {
        if (!is_collective(summarizer, use->example))
            continue;
        call_of_use[use - uses->all.at] = name_call(found, core->plane, use->example);
        any = true;
    }
    VEC_EACH(line, &core->plane->lines) {
        if (!any || line_is_derived(line))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            Span span = {event->start_ps, event_end_ps(event)};
            uint32_t use = gpu_use_of(uses, summarizer->trace, event);
            if (is_collective(summarizer, uses->all.at[use].example)) {
                CollectiveCall call = call_of_use[use];
                call.span = span;
                call.step = step_of_event(summarizer, event);
                call.run = event->group;
                VEC_PUSH(&found->calls, call);
            } else if (event_info(summarizer->grouping, event)->op_kind == OP_NONE) {
                VEC_PUSH(&found->busy, span);
            }
        }
    }
    /* A device always runs behind its host. */
    core->out->async_dispatch = true;
}

static uint32_t label_use(const Summarizer *summarizer, const Plane *plane, const Event *event,
                          LedgerWriter *writer)
{
    if (is_collective(summarizer, event))
        return INDEX_NONE;
    if (event_info(summarizer->grouping, event)->op_kind == OP_COPY_TO_DEVICE)
        return ledger_label(writer, LABEL(COPY), event_name(summarizer->trace, event), "");
    KnownStats stats;
    event_known_stats(summarizer->trace, plane, event, &stats);
    g_autofree char *program = g_strndup((const char *)stats_text(&stats, STAT_HLO_MODULE).at,
                                         wire_size(stats_text(&stats, STAT_HLO_MODULE)));
    return ledger_label(writer, LABEL(WORK), program ?: "", "");
}

/* Kernels do not say which run they are of, so a step stands for that. */
static void list_ledger_work(const Summarizer *summarizer, const CoreSource *core, CoreWork *work)
{
    const GpuUses *uses = &core->gpu_uses;
    g_autofree uint32_t *labels = g_new(uint32_t, uses->all.count + 1);
    g_autofree bool *is_copy = g_new(bool, uses->all.count + 1);
    for (size_t i = 0; i < uses->all.count; i++) {
        labels[i] = label_use(summarizer, core->plane, uses->all.at[i].example, work->writer);
        is_copy[i] = labels[i] != INDEX_NONE && ledger_kind(work->writer, labels[i]) == LABEL(COPY);
    }
    VEC_EACH(line, &core->plane->lines) {
        if (line_is_derived(line))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            Span span = {event->start_ps, event_end_ps(event)};
            uint32_t use = gpu_use_of(uses, summarizer->trace, event);
            if (is_copy[use])
                core_work_add_input(work, span, labels[use]);
            else if (labels[use] != INDEX_NONE)
                core_work_add(work, span, labels[use], event->group);
        }
    }
}

const DeviceKind gpu_device = {
    .hardware = XPROF__HARDWARE_TYPE__GPU,
    .plane_kinds = 1 << PLANE_GPU,
    .needs_op_costs = true,
    .no_work_advice = NO_WORK_ON_A_DEVICE,
    .describe = describe_gpu_model,
    .list_work = list_work,
    .classify_types = classify_types,
    .measure_steps = gpu_measure_steps,
    .count_kernels = gpu_count_kernels,
    .count_ops = gpu_count_ops,
    .find_collectives = find_collectives,
    .list_ledger_work = list_ledger_work,
};
