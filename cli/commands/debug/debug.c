#include "cli/commands/debug/debug.h"

#include "cli/commands/commands.h"

#define FIRST_POLL_GAP (10 * MILLISECOND)
#define LONGEST_POLL_GAP (500 * MILLISECOND)

void debug_client_clear(DebugClient *client)
{
    site_clear(&client->site);
    g_free(client->hosts);
    arena_free(client->arena);
}

bool debug_client_settle(DebugClient *client, GError **error)
{
    client->arena = arena_new();
    return (!client->hosts || option_check_hosts(client->hosts, error)) &&
           site_settle(&client->site, KEY_ROLE_OPERATOR, error);
}

DebugRequest debug_request(const DebugClient *client, Podprof__DebugRequest__Kind kind)
{
    DebugRequest request = PODPROF__DEBUG_REQUEST__INIT;
    request.format = DEBUG_FORMAT;
    request.kind = kind;
    request.job = client->site.job;
    request.hosts = client->hosts ?: "";
    return request;
}

DebugAnswer *debug_ask(const DebugClient *client, Arena *arena, const DebugRequest *request,
                       GError **error)
{
    const Podprof__ServiceMessage *reply =
        site_ask_service(arena, &client->site, DEBUG_SERVICE, message_pack(arena, request), error);
    if (!reply)
        return NULL;
    return debug_unpack(arena, &podprof__debug_answer__descriptor, reply->payload, error);
}

DebugAnswer *debug_call_roll(const DebugClient *client, DebugWatch *watch, int64_t deadline,
                             RollTest *enough, const void *context, GError **error)
{
    DebugRequest call = debug_request(client, DEBUG_REQUEST(ROLL_CALL));
    call.watch = watch;
    const DebugAnswer *opening = debug_ask(client, client->arena, &call, error);
    if (!opening)
        return NULL;
    call.ticket = opening->ticket;
    for (int64_t gap = FIRST_POLL_GAP;; gap = MIN(2 * gap, LONGEST_POLL_GAP)) {
        g_autoptr(Arena) arena = arena_new();
        const DebugAnswer *roll = debug_ask(client, arena, &call, error);
        if (!roll)
            return NULL;
        if (enough(roll, context) || clock_now().steady >= deadline)
            return message_clone(client->arena, roll);
        g_usleep(gap / MICROSECOND);
    }
}

bool debug_all_have_answered(const DebugAnswer *roll, G_GNUC_UNUSED const void *context)
{
    for (size_t i = 0; i < roll->n_hosts; i++) {
        const DebugHost *host = roll->hosts[i];
        if (host->state == DEBUG_HOST(SILENT) || host->state == DEBUG_HOST(BEHIND))
            return false;
    }
    return true;
}

const char *debug_host_problem(const DebugHost *host)
{
    switch (host->state) {
    case DEBUG_HOST(LEFT):
        return "its worker was shut down";
    case DEBUG_HOST(SILENT):
        return "its worker does not answer; see its log, and the collector's";
    case DEBUG_HOST(OFF):
        return "its worker has no listener; start it with --debug-listen";
    case DEBUG_HOST(BEHIND):
        return "its worker is still sending older records; ask again soon";
    case DEBUG_HOST(REFUSED):
        return "its worker holds as many watches as it can; restart it between jobs";
    default:
        return "its worker is not connected; see `podprof hosts`";
    }
}

static const Command *const actions[] = {
    &debug_first_nan_command, &debug_events_command, &debug_graphs_command,
    &debug_clear_command,     &debug_watch_command,  &debug_wait_command,
};

static const char *action_name(const Command *action)
{
    return strchr(action->name, ' ') + 1;
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_autoptr(GString) details = g_string_new("Actions, each with its own --help:");
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        if (argc > 1 && g_str_equal(argv[1], action_name(actions[i])))
            return actions[i]->run(actions[i], argc - 1, argv + 1, error);
        g_string_append_printf(details, "\n  %-10s %s", action_name(actions[i]),
                               actions[i]->summary);
    }
    Command described = *self;
    described.details = details->str;
    command_parse(&described, NULL, &argc, &argv, NULL);
    return command_misused(error, "start with first-nan, events, graphs, clear, watch or wait");
}

const Command debug_command = {
    .name = "debug",
    .arguments = "ACTION",
    .summary = "Gather TensorFlow's debug events, and find the first NaN in the pod",
    .example = "podprof debug first-nan --collector head:7420",
    .run = run,
};
