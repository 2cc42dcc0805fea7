/* How busy each GPU was, and how much of its communication was hidden. */
#include "common/log.h"
#include "merge/summary/work.h"
#include "merge/tools/csv.h"
#include "merge/tools/selection.h"
#include "merge/views/figures.h"
#include "proto/podprof/gpu_breakdown.pb-c.h"

/* By rising rank, since the highest kind is the one that counts. */
#define COPY TIME_HOST_TO_DEVICE
#define COMMUNICATION TIME_COLLECTIVE
#define COMPUTE TIME_COMPUTE_32

static TimeKind kind_of_type(const Trace *trace, uint32_t type)
{
    const char *name = trace->types.at[type].name;
    return trace->type_infos[type].op_kind >= OP_COPY_TO_DEVICE || g_str_has_prefix(name, "Memset")
               ? COPY
           : dialects_is_collective_kernel(name) ? COMMUNICATION
                                                 : COMPUTE;
}

static bool is_chosen(const Grouping *grouping, const Event *event, StepRange steps)
{
    if (steps.is_all)
        return true;
    const Group *step = event->group == GROUP_NONE ? NULL : &grouping->groups.at[event->group];
    return step && step->has_number && step->number >= steps.first && step->number <= steps.last;
}

static void add_row(ToolCall *call, Podprof__GpuBreakdown *table, const Input *input,
                    const Grouping *grouping, const Plane *plane, StepRange steps)
{
    const Trace *trace = grouping->trace;
    g_autofree uint8_t *kinds = g_new0(uint8_t, trace->types.count);
    Work all = {0}, communication = {0};
    VEC_EACH(line, &plane->lines) {
        LINE_EACH(event, trace, line) {
            if (line_is_derived(line) || !is_chosen(grouping, event, steps))
                continue;
            Span span = {event->start_ps, event_end_ps(event)};
            TimeKind kind = kinds[event->type] =
                kinds[event->type] ?: kind_of_type(trace, event->type);
            work_add(&all, span, kind);
            if (kind == COMMUNICATION)
                work_add(&communication, span, kind);
        }
    }
    int64_t time_ps[TIME_KIND_COUNT] = {0}, whole_ps[TIME_KIND_COUNT] = {0};
    work_flatten(&all);
    work_flatten(&communication);
    work_total(&(Work){0}, &all, all.hull, time_ps);
    work_total(&(Work){0}, &communication, all.hull, whole_ps);
    double span_ps = span_length(all.hull);
    VEC_FREE(&all.spans);
    VEC_FREE(&communication.spans);
    if (span_ps <= 0)
        return;
    Podprof__GpuBreakdownRow *row =
        MESSAGE_ADD(call->arena, table, rows, podprof__gpu_breakdown_row);
    row->trace = input->name;
    row->device = arena_strdup(call->arena, plane->name + strlen("/device:"));
    row->span_ms = span_ps / PS_PER_MS_REAL;
    row->compute_share = time_ps[COMPUTE] / span_ps;
    row->communication_share = time_ps[COMMUNICATION] / span_ps;
    row->copy_share = time_ps[COPY] / span_ps;
    row->idle_share = time_ps[TIME_UNKNOWN] / span_ps;
    row->overlap_share =
        ratio(whole_ps[COMMUNICATION] - time_ps[COMMUNICATION], whole_ps[COMMUNICATION]);
}

static bool run(ToolCall *call, GError **error)
{
    StepRange steps;
    if (!select_step_numbers(call, &steps, error))
        return false;
    Podprof__GpuBreakdown *table = MESSAGE_NEW(call->arena, podprof__gpu_breakdown);
    bool any_read = false;
    VEC_EACH(input, &call->inputs->items) {
        g_autoptr(Trace) trace = tool_open_trace(call, input);
        if (!trace)
            continue;
        any_read = true;
        g_autoptr(Grouping) grouping = trace_group(trace);
        VEC_EACH(plane, &trace->planes) {
            if (plane->kind == PLANE_GPU)
                add_row(call, table, input, grouping, plane, steps);
        }
        VEC_EACH(warning, &trace->warnings)
            MESSAGE_APPEND(call->arena, table, notes,
                           arena_join(call->arena, input->name, ": ", *warning));
    }
    if (!any_read)
        return fail(error, "none of the raw traces could be read");
    if (!table->n_rows)
        MESSAGE_APPEND(call->arena, table, notes,
                       steps.is_all
                           ? "The traces hold no work on a GPU."
                           : "No work on a GPU is of a step that the job gave such a number.");
    if (call->format != FORMAT_CSV)
        return tool_print(call, table);
    for (size_t i = 0; i < table->n_notes; i++)
        log_warning("%s", table->notes[i]);
    csv_write(call->stream, &podprof__gpu_breakdown_row__descriptor, (void **)table->rows,
              table->n_rows);
    return true;
}

const Tool gpu_breakdown_tool = {
    .name = "gpu_breakdown",
    .summary = "Each GPU's compute, communication, idle time and overlap",
    .options = (const char *const[]){"steps", NULL},
    .has_csv = true,
    .run = run,
};
