#include <signal.h>
#include <stdio.h>

#include "cli/commands/commands.h"
#include "common/log.h"
#include "common/text.h"
#include "web/server/server.h"

#define DEFAULT_LISTEN "127.0.0.1:0"
#define DEFAULT_MEMORY "4G"

static void stop(EVENT_ARGUMENTS, void *loop)
{
    event_base_loopbreak(loop);
}

/* Once this returns, a second signal ends the process without waiting for a merge. */
static void serve_until_stopped(Loop *loop, const ViewServer *server)
{
    g_autoptr(LoopEvent) interrupted = loop_on_signal(loop, SIGINT, stop, loop);
    g_autoptr(LoopEvent) terminated = loop_on_signal(loop, SIGTERM, stop, loop);
    const Access *access = view_server_access(server);
    if (access->is_local)
        log_info("behind a proxy with a host name of its own, add ?token=%s", access->token);
    puts(view_server_address(server));
    fflush(stdout);
    event_base_dispatch(loop);
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_autofree char *listen = NULL, *memory = NULL;
    const GOptionEntry entries[] = {
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &listen,
         "Where to listen (default: a free port of 127.0.0.1)", "HOST:PORT"},
        {"memory", 0, 0, G_OPTION_ARG_FILENAME, &memory,
         "The most that the open raw traces may take (default: " DEFAULT_MEMORY ")", "SIZE"},
        {0},
    };
    int64_t memory_bytes;
    if (!command_parse(self, entries, &argc, &argv, error) ||
        !text_parse_size(memory ?: DEFAULT_MEMORY, &memory_bytes, error))
        return EXIT_USAGE;
    if (argc != 2)
        return command_misused(error, "give one run, log directory or folder of traces");

    heap_prepare_for_traces();
    g_auto(Root) root = {0};
    if (!root_open(&root, argv[1], error))
        return EXIT_FAILED;
    g_autoptr(Loop) loop = loop_new();
    g_autoptr(ViewServer) server =
        view_server_new(loop, &root, listen ?: DEFAULT_LISTEN, memory_bytes, error);
    if (!server)
        return EXIT_FAILED;
    serve_until_stopped(loop, server);
    return EXIT_COMPLETE;
}

const Command view_command = {
    .name = "view",
    .arguments = "PATH",
    .summary = "Browse runs, and the pod's timeline down to single events",
    .details = "PATH is a run, a log directory, a folder of traces or one trace. It prints the "
               "address to open.\nBeyond loopback that holds a token, which every request needs.",
    .example = "podprof view logs --listen 127.0.0.1:7430",
    .run = run,
};
