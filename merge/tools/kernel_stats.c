/* GPU kernels, one row for a kernel across all hosts. */
#include "merge/tools/csv.h"
#include "merge/tools/selection.h"
#include "merge/views/figures.h"

static bool run(ToolCall *call, GError **error)
{
    size_t limit;
    if (!select_limit(call, &limit, error))
        return false;
    tool_warn_of_command_buffers(call);
    Xprof__KernelStatsDb *table = MESSAGE_NEW(call->arena, xprof__kernel_stats_db);
    for (size_t i = 0; i < MIN(limit, call->pod->kernels.count); i++) {
        const PodKernel *kernel = &call->pod->kernels.at[i];
        Xprof__KernelReport *row = arena_copy(call->arena, kernel->report, sizeof *row);
        row->spread = spread_of(call->pod, &kernel->shares, call->arena);
        MESSAGE_APPEND(call->arena, table, reports, row);
    }
    if (call->format != FORMAT_CSV)
        return tool_print(call, table);
    csv_write(call->stream, &xprof__kernel_report__descriptor, (void **)table->reports,
              table->n_reports);
    return true;
}

const Tool kernel_stats_tool = {
    .name = "kernel_stats",
    .summary = "Time per GPU kernel, and its spread between hosts",
    .options = (const char *const[]){"limit", NULL},
    .needs_pod = true,
    .has_csv = true,
    .run = run,
};
