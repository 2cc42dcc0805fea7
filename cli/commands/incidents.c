#include "cli/commands/commands.h"
#include "cli/support/watching.h"
#include "common/log.h"
#include "proto/json/json.h"

static Podprof__IncidentList *read_stored(Arena *arena, const char *logdir, const char *job,
                                          const char **problem, GError **error)
{
    if (!g_file_test(logdir, G_FILE_TEST_IS_DIR)) {
        fail(error, "%s is no directory; give the --logdir that `podprof run` had", logdir);
        return NULL;
    }
    g_autofree char *jobs_dir = g_build_filename(logdir, "podprof", WATCH_JOBS_FOLDER, NULL);
    g_autoptr(GError) unread = NULL;
    Podprof__IncidentList *list = incidents_load_all(arena, jobs_dir, job, &unread);
    *problem = arena_strdup(arena, unread ? unread->message : "");
    return list;
}

static Podprof__IncidentList *find_incidents(Arena *arena, Site *site, const char *logdir,
                                             const char **problem, GError **error)
{
    if (logdir)
        return read_stored(arena, logdir, site->job ?: "", problem, error);
    if (!site_settle(site, KEY_ROLE_OPERATOR, error))
        return NULL;
    if (site->origin == SITE_DEFAULT && g_file_test(DEFAULT_LOGDIR, G_FILE_TEST_IS_DIR))
        return read_stored(arena, DEFAULT_LOGDIR, site->job, problem, error);
    Podprof__WatchQuery query = PODPROF__WATCH_QUERY__INIT;
    query.incidents = true;
    const Podprof__WatchAnswer *answer = watching_ask(arena, site, query, error);
    *problem = answer ? answer->problem : "";
    return answer ? answer->incidents : NULL;
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Site) site = {0};
    g_autofree char *logdir = NULL;
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        TEXT_OPTION("logdir", &logdir, "DIR", "Read this log directory, and ask no collector"),
        SITE_OPTIONS(site),
        JOB_OPTION(site, "Only this job"),
        FLAG_OPTION("json", &json, "Print JSON"),
        {NULL},
    };
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error))
        return EXIT_FAILED;
    g_autoptr(Arena) arena = arena_new();
    const char *problem;
    const Podprof__IncidentList *list = find_incidents(arena, &site, logdir, &problem, error);
    if (!list)
        return EXIT_FAILED;
    if (json)
        json_write_message(stdout, list, JSON_OWN);
    else if (!list->n_incidents && !*problem)
        puts("There has been no incident.");
    for (size_t i = 0; !json && i < list->n_incidents; i++)
        watching_print_incident(stdout, list->incidents[i]);
    if (*problem)
        log_warning("some incidents are left out: %s", problem);
    return *problem ? EXIT_PARTIAL : EXIT_COMPLETE;
}

const Command incidents_command = {
    .name = "incidents",
    .arguments = "",
    .summary = "List the slowdowns, hangs and deaths that `podprof run` has seen, oldest first",
    .details =
        "With no option it asks the job that runs on this host, or else reads " DEFAULT_LOGDIR ".",
    .example = "podprof incidents --logdir podprof-logs",
    .run = run,
};
