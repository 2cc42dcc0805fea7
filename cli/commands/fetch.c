#include "cli/commands/commands.h"
#include "cli/support/follow.h"
#include "common/host_list.h"

/* Cuts the manifest down to the traces that were asked for, and counts those that are here. */
static size_t keep_chosen(Podprof__Manifest *manifest, const char *hosts)
{
    g_auto(GStrv) names = host_list_expand(hosts, MAX_HOSTS, NULL);
    const char *const *chosen = (const char *const *)names;
    size_t kept = 0, stored = 0;
    for (size_t i = 0; i < manifest->n_traces; i++) {
        Podprof__TraceRecord *record = manifest->traces[i];
        if (!*chosen || g_strv_contains(chosen, record->host) ||
            g_strv_contains(chosen, record->name)) {
            manifest->traces[kept++] = record;
            stored += record->status == TRACE_STATUS(STORED);
        }
    }
    manifest->n_traces = kept;
    return stored;
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Site) site = {0};
    g_autofree char *hosts = NULL;
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        SITE_OPTIONS(site),
        TEXT_OPTION("hosts", &hosts, "LIST", "Only these hosts or traces, as in 'node[03-04]'"),
        FLAG_OPTION("json", &json, "Print the receipt as JSON"),
        {NULL},
    };
    if (!command_parse(self, options, &argc, &argv, error))
        return EXIT_USAGE;
    if (argc != 2)
        return command_misused(error, "name one run; `podprof runs` lists them");
    if ((hosts && !option_check_hosts(hosts, error)) ||
        !site_settle(&site, KEY_ROLE_OPERATOR, error))
        return EXIT_FAILED;

    Podprof__FetchRequest fetch = PODPROF__FETCH_REQUEST__INIT;
    Podprof__Request request = PODPROF__REQUEST__INIT;
    fetch.run = argv[1];
    fetch.hosts = hosts ?: "";
    request.kind_case = REQUEST(FETCH);
    request.fetch = &fetch;
    g_autoptr(Arena) arena = arena_new();
    Podprof__RunResult *result = follow_request(arena, &site, &request, &(Following){0}, error);
    if (!result)
        return EXIT_FAILED;
    size_t stored = keep_chosen(result->manifest, fetch.hosts);
    follow_print_receipt(result, json);
    if (stored == result->manifest->n_traces)
        return EXIT_COMPLETE;
    return stored ? EXIT_PARTIAL : EXIT_FAILED;
}

const Command fetch_command = {
    .name = "fetch",
    .arguments = "RUN",
    .summary = "Pull a run's raw traces from the workers to the collector",
    .details = "After `capture --raw none` they wait in the workers' spools, until a spool needs\n"
               "the room. The exit code is 3 if only some can be had.",
    .example = "podprof fetch 2026_03_14_09_26_53 --hosts 'node[03-04]'",
    .run = run,
};
