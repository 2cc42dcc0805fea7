/* Collectives, one row for each op and group. */
#include "common/log.h"
#include "merge/dialect/xla.h"
#include "merge/tools/csv.h"
#include "merge/tools/selection.h"
#include "merge/verdict/transfers.h"
#include "proto/podprof/collective_stats.pb-c.h"

#define NS_PER_MS 1e6

static char *join_traces(const Graph *graph, const Transfer *transfer, Arena *arena)
{
    g_autoptr(GString) names = g_string_new(NULL);
    uint32_t last = INDEX_NONE;
    for (uint32_t i = 0; i < transfer->lane_count; i++) {
        uint32_t trace = graph->lanes.at[transfer->lanes[i]].trace;
        if (trace != last)
            g_string_append_printf(names, "%s%s", i ? "," : "", graph->pod->traces.at[trace].name);
        last = trace;
    }
    return arena_strdup(arena, names->str);
}

static Podprof__CollectiveRow *make_row(const Graph *graph, const Transfer *transfer, Arena *arena)
{
    Podprof__CollectiveRow *row = MESSAGE_NEW(arena, podprof__collective_row);
    const Lane *last = &graph->lanes.at[transfer->last_lane];
    row->module = (char *)transfer->module;
    row->op = (char *)transfer->op;
    row->cores = transfer->lane_count;
    row->traces = join_traces(graph, transfer, arena);
    row->calls = transfer->calls;
    row->transfer_ms = transfer->transfer_ns / NS_PER_MS;
    row->wait_ms = transfer->wait_ns / NS_PER_MS;
    row->last_trace = graph->pod->traces.at[last->trace].name;
    row->last_device = graph->pod->cores.at[last->core].data->name;
    row->last_share = (double)transfer->times_last / transfer->calls;
    if (!transfer->facts)
        return row;
    row->opcode = transfer->facts->opcode;
    row->group_size = transfer->facts->group_size ?: transfer->lane_count;
    XlaTraffic traffic =
        xla_collective_traffic(row->opcode, transfer->facts->operand_bytes, row->group_size);
    row->bytes = traffic.bytes;
    if (transfer->transfer_ns > 0)
        row->bus_gigabytes_per_second = traffic.bus_bytes / transfer->transfer_ns;
    return row;
}

static int longest_first(const void *left, const void *right)
{
    const Podprof__CollectiveRow *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE((b->transfer_ms + b->wait_ms) * b->calls, (a->transfer_ms + a->wait_ms) * a->calls)
               ?: strcmp(a->module, b->module) ?: strcmp(a->op, b->op) ?: strcmp(a->traces, b->traces);
}

static bool run(ToolCall *call, GError **error)
{
    size_t limit;
    if (!select_limit(call, &limit, error))
        return false;
    g_autoptr(Graph) graph = graph_build(call->pod, call->arena);
    if (graph->is_coarse)
        return fail(error, "collective_stats needs raw traces where summaries are from an earlier "
                           "podprof; get them with `podprof fetch`");
    Podprof__CollectiveStats *table = MESSAGE_NEW(call->arena, podprof__collective_stats);
    Transfers transfers = transfers_measure(graph, call->arena);
    bool lacks_sizes = false;
    for (size_t i = 0; i < transfers.count; i++) {
        MESSAGE_APPEND(call->arena, table, rows, make_row(graph, &transfers.at[i], call->arena));
        lacks_sizes |= !transfers.at[i].facts && !transfers.at[i].is_message;
    }
    if (!table->n_rows)
        MESSAGE_APPEND(call->arena, table, notes, "The traces hold no whole collective.");
    if (graph->calls_are_sampled)
        MESSAGE_APPEND(call->arena, table, notes,
                       "A program calls over 256 collectives in one run, so these rows are from a "
                       "sample of its calls, and may lack some ops.");
    if (lacks_sizes)
        MESSAGE_APPEND(call->arena, table, notes,
                       "Sizes and bandwidths come from the HLO, which some ops lack.");
    SORT(table->rows, table->n_rows, longest_first);
    table->n_rows = MIN(table->n_rows, limit);
    if (call->format != FORMAT_CSV)
        return tool_print(call, table);
    for (size_t i = 0; i < table->n_notes; i++)
        log_warning("%s", table->notes[i]);
    csv_write(call->stream, &podprof__collective_row__descriptor, (void **)table->rows,
              table->n_rows);
    return true;
}

const Tool collective_stats_tool = {
    .name = "collective_stats",
    .summary = "Transfer, waiting and bandwidth per collective and group",
    .options = (const char *const[]){"limit", NULL},
    .needs_pod = true,
    .has_csv = true,
    .run = run,
};
