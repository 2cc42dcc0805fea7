#include "cli/commands/commands.h"
#include "cli/support/columns.h"
#include "cli/support/site.h"
#include "common/log.h"

static void add_host(Columns *columns, const Podprof__HostStatus *host)
{
    g_autoptr(GString) targets = g_string_new(NULL);
    for (size_t i = 0; i < host->n_targets; i++)
        g_string_append_printf(targets, "%s%s %s", i ? ", " : "", host->targets[i]->address,
                               host->connected ? host->targets[i]->state : "unknown");
    columns_add(columns, *host->node ? "%s on %s" : "%s%s", host->name, host->node);
    columns_add(columns, "%s", host->job);
    if (host->connected)
        columns_add(columns, "connected");
    else
        columns_add(columns, "absent for %.0f s", host->silent_ms / 1e3);
    columns_add_clock(columns, host->clock_offset_ns, host->clock_bound_ns);
    columns_add_size(columns, host->spool_bytes);
    columns_add(columns, "%s", targets->str);
}

static void print(const Podprof__Reply *reply)
{
    if (!reply->hosts->n_hosts) {
        log_info("no worker has connected; start `podprof worker` on each host");
        return;
    }
    Columns *columns = columns_new("HOST\tJOB\tWORKER\tCLOCK OFFSET\tSPOOL\tTARGETS");
    for (size_t i = 0; i < reply->hosts->n_hosts; i++)
        add_host(columns, reply->hosts->hosts[i]);
    columns_finish(columns);
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    return site_run_listing(self, argc, argv, REQUEST(HOSTS), print, error);
}

const Command hosts_command = {
    .name = "hosts",
    .arguments = "",
    .summary = "List the collector's hosts, with their targets and clocks",
    .details = "A clock offset is the host's clock minus the collector's. The truth lies within\n"
               "the bound after it.",
    .example = "podprof hosts --collector head:7420",
    .run = run,
};
