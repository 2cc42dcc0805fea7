#include "cli/commands/commands.h"
#include "cli/support/columns.h"
#include "cli/support/site.h"
#include "common/log.h"

static void add_run(Columns *columns, const Podprof__RunStatus *run)
{
    g_autoptr(GDateTime) start = g_date_time_new_from_unix_local(run->start_ns / SECOND);
    g_autofree char *time = run->start_ns ? g_date_time_format(start, "%F %T") : NULL;
    columns_add(columns, "%s", run->run);
    columns_add(columns, "%s", run->job);
    columns_add(columns, "%s", time ?: "-");
    columns_add(columns, "%s", run_state_name(run->state));
    columns_add(columns, "%u of %u", run->traces - run->missing, run->traces);
    columns_add(columns, "%u", run->stored);
    columns_add_size(columns, run->stored_bytes);
    if (run->step_time_ms > 0)
        columns_add(columns, "%.1f ms", run->step_time_ms);
    else
        columns_add(columns, "-");
    columns_add(columns, "%s", *run->headline ? run->headline : "-");
    columns_add(columns, "%s", run->cause);
}

static void print(const Podprof__Reply *reply)
{
    if (!reply->runs->n_runs) {
        log_info("there are no runs yet; `podprof capture` makes one");
        return;
    }
    Columns *columns = columns_new("RUN\tJOB\tSTART\tSTATE\tTRACES\tRAW\tSIZE\tSTEP\tVERDICT\t");
    for (size_t i = 0; i < reply->runs->n_runs; i++)
        add_run(columns, reply->runs->runs[i]);
    columns_finish(columns);
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    return site_run_listing(self, argc, argv, REQUEST(RUNS), print, error);
}

const Command runs_command = {
    .name = "runs",
    .arguments = "",
    .summary = "List the collector's runs, with their state and verdict",
    .details = "A run is capturing, complete, partial or failed. RAW counts the raw traces that\n"
               "are on the collector; `podprof fetch` gets the others.",
    .example = "podprof runs --collector head:7420",
    .run = run,
};
