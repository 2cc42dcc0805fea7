/* What the commands under `podprof debug` share. */
#pragma once

#include "cli/support/site.h"
#include "net/control/debug.h"

extern const Command debug_events_command, debug_first_nan_command, debug_graphs_command,
    debug_clear_command, debug_watch_command, debug_wait_command;

/* Declare it as g_auto(DebugClient) client = {0}. */
typedef struct {
    Site site;
    char *hosts;
    gboolean json;
    Arena *arena; /* for answers */
} DebugClient;

void debug_client_clear(DebugClient *client);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DebugClient, debug_client_clear)

#define DEBUG_OPTIONS(client)                                                                      \
    SITE_OPTIONS((client).site), JOB_OPTION((client).site, "Only this job"),                       \
        FLAG_OPTION("json", &(client).json, "Print JSON")
#define HOSTS_OPTION(client)                                                                       \
    TEXT_OPTION("hosts", &(client).hosts, "LIST", "Only these hosts, such as 'node[01-16]'")

/* After parsing. */
bool debug_client_settle(DebugClient *client, GError **error);

/* For the client's job and hosts. */
DebugRequest debug_request(const DebugClient *client, Podprof__DebugRequest__Kind kind);
DebugAnswer *debug_ask(const DebugClient *client, Arena *arena, const DebugRequest *request,
                       GError **error);

typedef bool RollTest(const DebugAnswer *roll, const void *context);

/* Calls on the hosts, handing them `watch` unless it is NULL, until `enough` is true or the steady
 * clock reaches `deadline`. Returns the last roll either way. */
DebugAnswer *debug_call_roll(const DebugClient *client, DebugWatch *watch, int64_t deadline,
                             RollTest *enough, const void *context, GError **error);

/* True once no host is silent or behind. */
RollTest debug_all_have_answered;

/* Why a host is not ready, and what to do. */
const char *debug_host_problem(const DebugHost *host);
