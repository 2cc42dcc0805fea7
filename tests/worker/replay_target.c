/* Serves recorded traces as targets. Prints the ports on one line, then runs until it is killed. */
#include <sys/resource.h>

#include "common/file.h"
#include "common/log.h"
#include "net/loop.h"
#include "net/tcp.h"
#include "tests/support/replay.h"

static int give_up(const GError *error)
{
    log_error("%s", error->message);
    return 1;
}

int main(int argc, char **argv)
{
    ReplaySpec spec = {0};
    const char *address = "127.0.0.1:0", *log = NULL;
    int count = 1;
    const GOptionEntry options[] = {
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &address, "Default 127.0.0.1:0", "HOST:PORT"},
        {"count", 0, 0, G_OPTION_ARG_INT, &count, "Ports to open; they share out the traces", "N"},
        {"mode", 0, 0, G_OPTION_ARG_FILENAME, &spec.mode, "See tests/support/replay.h", "MODE"},
        {"export-delay-ms", 0, 0, G_OPTION_ARG_INT64, &spec.export_delay_ms, "Answer late", "N"},
        {"clock-offset-ns", 0, 0, G_OPTION_ARG_INT64, &spec.clock_offset_ns, "Run ahead", "N"},
        {"log", 0, 0, G_OPTION_ARG_FILENAME, &log, "Append each start and stop as JSON", "FILE"},
        {NULL},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) parser = g_option_context_new("TRACE...");
    g_option_context_add_main_entries(parser, options, NULL);
    if (!g_option_context_parse(parser, &argc, &argv, &error) ||
        !(argc > 1 || fail_usage(&error, "name a trace")) ||
        !(!log || (spec.log = fopen(log, "ae")) || fail_errno(&error, "cannot write %s", log)))
        return give_up(error);

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    struct event_base *base = loop_new();
    for (int i = 0; i < count; i++) {
        spec.trace = file_map(argv[1 + i % (argc - 1)], &error);
        int listener = spec.trace ? tcp_listen(address, true, &error) : -1;
        if (listener < 0)
            return give_up(error);
        printf("%d%c", tcp_port(listener), i + 1 < count ? ' ' : '\n');
        replay_new(base, listener, &spec);
    }
    fflush(stdout);
    return event_base_dispatch(base);
}
