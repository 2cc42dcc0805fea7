#include "cli/support/site.h"

#include "cli/run/job_dir.h"
#include "common/host_list.h"
#include "common/text.h"
#include "net/endpoint.h"
#include "proto/json/json.h"

void option_default(char **option, const char *variable, const char *fallback)
{
    const char *value = g_getenv(variable);
    if (!*option)
        *option = g_strdup(value && *value ? value : fallback);
}

static bool find_running_job(Site *site, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) running = job_dir_list_running(arena);
    const Podprof__RunningJob *found = NULL;
    for (size_t i = 0; i < running->len; i++) {
        const Podprof__RunningJob *job = running->pdata[i];
        if (found && !*site->job && !g_str_equal(job->job, found->job))
            return fail(error,
                        "several jobs run on this host, such as %s and %s; choose one with --job",
                        found->job, job->job);
        if (!*site->job || g_str_equal(job->job, site->job))
            found = job;
    }
    if (!found)
        return true;
    site->origin = SITE_RUNNING_JOB;
    site->collector = g_strdup(found->collector);
    g_free(site->job);
    site->job = g_strdup(found->job);
    /* A standing collector may have given the job only a worker's key. */
    if (!site->key_path || !*found->key) {
        g_free(site->key_path);
        site->key_path = *found->key ? g_strdup(found->key) : NULL;
    }
    return true;
}

bool site_settle(Site *site, KeyRole role, GError **error)
{
    option_default(&site->collector, "PODPROF_COLLECTOR", NULL);
    option_default(&site->key_path, "PODPROF_KEY", NULL);
    option_default(&site->job, "PODPROF_JOB", "");
    site->origin = site->collector ? SITE_NAMED : SITE_DEFAULT;
    if (!site->collector && role == KEY_ROLE_OPERATOR && !find_running_job(site, error))
        return false;
    site->collector = site->collector ?: g_strdup(DEFAULT_ENDPOINT);
    if (site->key_path)
        return (site->keys = keys_load(site->key_path, role, error));
    return !keys_secret() || site->origin == SITE_RUNNING_JOB ||
           (site->keys = keys_derive(keys_secret(), role, error));
}

void site_explain_silence(const Site *site, GError **error)
{
    if (!error || site->origin != SITE_DEFAULT ||
        !g_error_matches(*error, PODPROF_ERROR, ERROR_NO_ANSWER))
        return;
    g_autoptr(GError) silence = g_steal_pointer(error);
    fail(error,
         "%s. Nor have you a job under `podprof run` on this host; what one that has ended "
         "stored is in its --logdir (" DEFAULT_LOGDIR ")",
         silence->message);
}

void site_clear(Site *site)
{
    g_free(site->collector);
    g_free(site->key_path);
    g_free(site->job);
    g_free(site->keys);
}

bool option_parse_time(const char *option, const char *text, int64_t least_ms, int64_t most_ms,
                       int64_t *ns, GError **error)
{
    if (!text_parse_duration(text, ns, error))
        return false;
    return (*ns >= least_ms * MILLISECOND && *ns <= most_ms * MILLISECOND) ||
           fail_usage(error, "%s is %s, and must be from %dms to %dh", option, text, (int)least_ms,
                      (int)(most_ms * MILLISECOND / (3600 * SECOND)));
}

bool option_check_hosts(const char *list, GError **error)
{
    g_auto(GStrv) names = host_list_expand(list, MAX_HOSTS, error);
    if (names && !*names)
        return fail_usage(error, "--hosts names no host");
    for (char **name = names; name && *name; name++) {
        if (!name_check("host name", *name, MAX_NAME_BYTES, error))
            return false;
    }
    return names;
}

bool option_check_no_operands(int argc, char **argv, GError **error)
{
    return argc == 1 || fail_usage(error, "did not expect '%s'", argv[1]);
}

Podprof__Reply *site_list(Arena *arena, const Site *site, Podprof__Request__KindCase kind,
                          GError **error)
{
    Podprof__Listing listing = PODPROF__LISTING__INIT;
    Podprof__Request request = PODPROF__REQUEST__INIT;
    listing.job = site->job;
    request.kind_case = kind;
    *(kind == REQUEST(HOSTS) ? &request.hosts : &request.runs) = &listing;
    return operator_ask(arena, site->collector, site->keys, &request, error);
}

Podprof__ServiceMessage *site_ask_service(Arena *arena, const Site *site, const char *service,
                                          ProtobufCBinaryData payload, GError **error)
{
    Podprof__ServiceMessage message = PODPROF__SERVICE_MESSAGE__INIT;
    message.service = (char *)service;
    message.payload = payload;
    Podprof__Request request = PODPROF__REQUEST__INIT;
    request.kind_case = REQUEST(SERVICE);
    request.service = &message;
    const Podprof__Reply *reply = operator_ask(arena, site->collector, site->keys, &request, error);
    return reply ? reply->service : NULL;
}

ExitCode site_run_listing(const Command *command, int argc, char **argv,
                          Podprof__Request__KindCase kind, void (*print)(const Podprof__Reply *),
                          GError **error)
{
    g_auto(Site) site = {0};
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        SITE_OPTIONS(site),
        JOB_OPTION(site, "Only this job"),
        FLAG_OPTION("json", &json, "Print JSON"),
        {NULL},
    };
    if (!command_parse(command, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) ||
        !site_settle(&site, KEY_ROLE_OPERATOR, error))
        return EXIT_FAILED;
    g_autoptr(Arena) arena = arena_new();
    const Podprof__Reply *reply = site_list(arena, &site, kind, error);
    if (!reply)
        return EXIT_FAILED;
    if (json)
        json_write_message(stdout, kind == REQUEST(HOSTS) ? (void *)reply->hosts : reply->runs,
                           JSON_OWN);
    else
        print(reply);
    return EXIT_COMPLETE;
}
