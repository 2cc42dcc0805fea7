/* A job with no accelerator. Its one core is the host, and the work is on the host's threads. */
#include "merge/dialect/xla.h"
#include "merge/summary/device/cpu_ledger.h"
#include "merge/summary/device/sweep.h"
#include "merge/trace/steps/runs.h"

static void describe(Summarizer *summarizer, G_GNUC_UNUSED const Plane *first_core)
{
    summarizer->profile->device_type = "CPU";
}

/* JAX names an instruction after its primitive, as psum.7, so only the module has the opcode. */
static void classify_types(Summarizer *summarizer)
{
    const Trace *trace = summarizer->trace;
    g_autofree bool *judged = g_new0(bool, trace->types.count);
    VEC_EACH(line, &summarizer->host->lines) {
        if (!(line->flags & EVENT_HLO_OP))
            continue;
        LINE_EACH(event, trace, line) {
            if (!(event->flags & EVENT_HLO_OP) || judged[event->type])
                continue;
            const char *name = event_name(trace, event);
            uint64_t program = event_integer(trace, summarizer->host, event, STAT_PROGRAM_ID);
            const char *opcode = programs_opcode(summarizer->programs, program, name);
            summarizer->collective_types[event->type] = xla_is_collective(opcode ?: name);
            judged[event->type] = true;
        }
    }
}

static void measure_steps(Summarizer *summarizer)
{
    size_t groups = summarizer->grouping->groups.count;
    if (!groups)
        return;
    Work *work = sweep_host_work(summarizer);
    for (uint32_t id = 0; id < groups; id++) {
        const Group *group = &summarizer->grouping->groups.at[id];
        if (group->is_step)
            sweep_step(summarizer, summarizer->cores.at[0].out, id,
                       (Span){group->start_ps, group->end_ps}, &work[id], NULL);
    }
    works_free(work, groups);
}

/* Under asynchronous dispatch JAX's pool threads chain each run to the one before, so a link to a
 * step that is long over says nothing. Counts the calls that outlast their step in `late`. */
static uint32_t linked_step(const Summarizer *summarizer, const Event *event, size_t *late)
{
    uint32_t step = step_of_event(summarizer, event);
    Span span = step == INDEX_NONE ? (Span){0} : summarizer->step_spans[step];
    *late += step == INDEX_NONE || event_end_ps(event) > span.end_ps;
    return event->start_ps <= span.end_ps + span_length(span) ? step : INDEX_NONE;
}

static void add_call(Collectives *found, const Event *event, size_t *late)
{
    const Summarizer *summarizer = found->summarizer;
    KnownStats stats;
    event_known_stats(summarizer->trace, summarizer->host, event, &stats);
    bool single = stats_have(&stats, STAT_INSTANCE_KEY);
    StatKey id = single ? STAT_INSTANCE_KEY : STAT_RUN_ID;
    Wire name = wire_of_text(summarizer->grouping->ops[event->type].name);
    VEC_PUSH(
        &found->calls,
        (CollectiveCall){
            {event->start_ps, event_end_ps(event)},
            collectives_name(found, name),
            collectives_module(found, single ? name : stats_text(&stats, STAT_HLO_MODULE)),
            single ? step_at(summarizer, event->start_ps) : linked_step(summarizer, event, late),
            stats_integer(&stats, id),
            stats_have(&stats, id),
            single,
            .device = cpu_device_of(stats_integer(&stats, STAT_DEVICE_ORDINAL)),
            .run = stats_integer(&stats, STAT_RUN_ID)});
}

static void find_collectives(Collectives *found, const CoreSource *core)
{
    const Summarizer *summarizer = found->summarizer;
    bool any_types = memchr(summarizer->collective_types, true, summarizer->trace->types.count);
    size_t late = 0;
    VEC_EACH(line, &core->plane->lines) {
        if (line_is_derived(line) ||
            !(line->flags & (EVENT_COLLECTIVE | (any_types ? EVENT_HLO_OP : 0))))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            if (is_collective(summarizer, event) &&
                event_info(summarizer->grouping, event)->meaning != MEANING_COLLECTIVE)
                add_call(found, event, &late);
        }
    }
    core->out->async_dispatch =
        summarizer->grouping->steps_follow_runs || late * 2 > found->calls.count;
}

const DeviceKind cpu_device = {
    .hardware = XPROF__HARDWARE_TYPE__CPU_ONLY,
    .plane_kinds = 1 << PLANE_HOST,
    .runs_on_host = true,
    .no_work_advice = "that was traced; raise the host tracer level",
    .describe = describe,
    .classify_types = classify_types,
    .measure_steps = measure_steps,
    .find_collectives = find_collectives,
    .list_ledger_work = cpu_list_ledger_work,
};
