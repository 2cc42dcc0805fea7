#include "cli/commands/commands.h"
#include "common/file.h"
#include "common/heap.h"
#include "common/parallel.h"
#include "merge/summary/summary.h"

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_autofree char *out = NULL;
    const GOptionEntry entries[] = {
        {"out", 0, 0, G_OPTION_ARG_FILENAME, &out, "The file to write, best named TRACE.summary",
         "FILE"},
        {0},
    };
    if (!command_parse(self, entries, &argc, &argv, error))
        return EXIT_USAGE;
    if (argc != 2 || !out)
        return command_misused(error, "give one trace and --out FILE");
    heap_prepare_for_traces();
    g_autoptr(GBytes) trace = file_map(argv[1], error);
    if (!trace)
        return EXIT_FAILED;
    /* First, because it streams the file into the cache faster than the loader would. */
    uint64_t checksum = file_checksum(trace);
    g_autoptr(Arena) arena = arena_new();
    Podprof__Summary *summary = summarize(arena, trace, NULL, parallel_cores(), error);
    if (!summary) {
        g_prefix_error(error, "%s: ", argv[1]);
        return EXIT_FAILED;
    }
    summary->trace_checksum = checksum;
    g_autoptr(GBytes) file = summary_encode(summary);
    return file_write_bytes(out, g_bytes_get_data(file, NULL), g_bytes_get_size(file), error)
               ? EXIT_COMPLETE
               : EXIT_FAILED;
}

const Command summarize_command = {
    .name = "summarize",
    .arguments = "TRACE --out FILE",
    .summary = "Reduce one trace to the small summary that merge and most tools can use instead",
    .details = "The merge knows the trace by the summary's file name, less .summary.",
    .example = "podprof summarize node01.xplane.pb --out node01.summary",
    .run = run,
};
