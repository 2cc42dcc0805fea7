#include "cli/commands/commands.h"
#include "common/file.h"
#include "common/heap.h"
#include "common/mapping.h"
#include "common/parallel.h"
#include "merge/import/importer.h"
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
    if (!file_check_apart(argv[1], out, error))
        return EXIT_USAGE;
    heap_prepare_for_traces();
    g_autoptr(GBytes) trace = importers_open(argv[1], error);
    if (!trace)
        return EXIT_FAILED;
    /* First, because it streams the file into the cache faster than the loader would. */
    uint64_t checksum = importers_checksum(trace);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) refusal = NULL;
    Podprof__Summary *summary = summarize(arena, trace, NULL, parallel_cores(), &refusal);
    if (!mapping_check(argv[1], error))
        return EXIT_FAILED;
    if (!summary) {
        g_propagate_prefixed_error(error, g_steal_pointer(&refusal), "%s: ", argv[1]);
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
    .details =
        "The merge knows the trace by the summary's file name, less .summary and any trace suffix.",
    .example = "podprof summarize node01.xplane.pb --out node01.summary",
    .run = run,
};
