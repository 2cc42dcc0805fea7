/* The options that describe the site, which also come from PODPROF_* variables, and other values
 * that the commands of the link share. */
#pragma once

#include "cli/support/command.h"
#include "net/control/operator.h"

#define DEFAULT_LOGDIR "podprof-logs"

typedef enum {
    SITE_DEFAULT,
    SITE_NAMED,       /* by the option or the variable */
    SITE_RUNNING_JOB, /* found on this host, under `podprof run` */
} SiteOrigin;

/* Declare it as g_auto(Site) site = {0}. */
typedef struct {
    char *collector, *key_path, *job;
    Keys *keys; /* NULL without --key or a secret */
    SiteOrigin origin;
} Site;

#define TEXT_OPTION(name, variable, placeholder, help)                                             \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_FILENAME, variable, help, placeholder                             \
    }
#define FLAG_OPTION(name, variable, help)                                                          \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_NONE, variable, help                                              \
    }

#define KEY_OPTION(site)                                                                           \
    TEXT_OPTION("key", &(site).key_path, "FILE",                                                   \
                "A key from `podprof keys`, or their directory ($PODPROF_KEY)")
#define SITE_OPTIONS(site)                                                                         \
    TEXT_OPTION("collector", &(site).collector, "ENDPOINT",                                        \
                "Where the collector listens ($PODPROF_COLLECTOR, else this host's job, else "     \
                "127.0.0.1:7420)"),                                                                \
        KEY_OPTION(site)
#define JOB_OPTION(site, help) TEXT_OPTION("job", &(site).job, "JOB", help " ($PODPROF_JOB)")

/* After parsing: takes what was not given from the environment, and loads the key of `role`. An
 * operator that is told of no collector takes that of the job which the user runs on this host. The
 * job is "" if nothing names it. */
bool site_settle(Site *site, KeyRole role, GError **error);
/* For a command that users of `podprof run` give: if no collector has answered, and none was named,
 * adds to the error that there is no such job either. */
void site_explain_silence(const Site *site, GError **error);
void site_clear(Site *site);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Site, site_clear)

/* Leaves a given option alone; else copies the variable, or `fallback` if that is unset or empty.
 */
void option_default(char **option, const char *variable, const char *fallback);

/* As text_parse_duration(), within limits. */
bool option_parse_time(const char *option, const char *text, int64_t least_ms, int64_t most_ms,
                       int64_t *ns, GError **error);
bool option_check_hosts(const char *list, GError **error);
bool option_check_no_operands(int argc, char **argv, GError **error);

/* Asks the collector for the hosts or the runs of the site's job. The reply belongs to `arena`. */
Podprof__Reply *site_list(Arena *arena, const Site *site, Podprof__Request__KindCase kind,
                          GError **error);

/* Sends `payload` to a service of the collector. The answer belongs to `arena`. */
Podprof__ServiceMessage *site_ask_service(Arena *arena, const Site *site, const char *service,
                                          ProtobufCBinaryData payload, GError **error);

/* A whole command that prints such a list, with `print` or as JSON. */
ExitCode site_run_listing(const Command *command, int argc, char **argv,
                          Podprof__Request__KindCase kind, void (*print)(const Podprof__Reply *),
                          GError **error);
