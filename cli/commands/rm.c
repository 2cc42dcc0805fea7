#include "cli/commands/commands.h"
#include "cli/support/site.h"
#include "common/log.h"

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Site) site = {0};
    const GOptionEntry options[] = {SITE_OPTIONS(site), {NULL}};
    if (!command_parse(self, options, &argc, &argv, error))
        return EXIT_USAGE;
    if (argc != 2)
        return command_misused(error, "name one run; `podprof runs` lists them");
    if (!site_settle(&site, KEY_ROLE_OPERATOR, error))
        return EXIT_FAILED;
    Podprof__Removal removal = PODPROF__REMOVAL__INIT;
    Podprof__Request request = PODPROF__REQUEST__INIT;
    removal.run = argv[1];
    request.kind_case = REQUEST(REMOVE);
    request.remove = &removal;
    g_autoptr(Arena) arena = arena_new();
    if (!operator_ask(arena, site.collector, site.keys, &request, error))
        return EXIT_FAILED;
    log_info("removed the run %s", removal.run);
    return EXIT_COMPLETE;
}

const Command rm_command = {
    .name = "rm",
    .arguments = "RUN",
    .summary = "Delete a run from the collector",
    .details = "A run that is in progress is refused.",
    .example = "podprof rm 2026_03_14_09_26_53",
    .run = run,
};
