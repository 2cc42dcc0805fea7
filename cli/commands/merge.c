#include "cli/commands/commands.h"
#include "common/heap.h"
#include "common/text.h"
#include "merge/results/results.h"
#include "proto/message.h"

#include <unistd.h>

enum { MAX_THREADS = 1024 };

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_autofree char *out = NULL, *min_effect_text = NULL, *verdict_path = NULL;
    int threads = 0;
    const GOptionEntry entries[] = {
        {"out", 0, 0, G_OPTION_ARG_FILENAME, &out, "Where to write the results", "DIR"},
        {"min-effect", 0, 0, G_OPTION_ARG_FILENAME, &min_effect_text,
         "The share of the step that a finding must cost (default: the capture's, or 10%)",
         "SHARE"},
        {"threads", 0, 0, G_OPTION_ARG_INT, &threads,
         "How many threads to use (default: one per core)", "N"},
        /* For the collector: the Verdict message, packed. */
        {"packed-verdict", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &verdict_path},
        {0},
    };
    double min_effect = DEFAULT_MIN_EFFECT;
    if (!command_parse(self, entries, &argc, &argv, error) ||
        (min_effect_text && !text_parse_share(min_effect_text, &min_effect, error)))
        return EXIT_USAGE;
    if (argc < 2 || !out)
        return command_misused(error, "give at least one trace or run, and --out DIR");
    if (threads < 0 || threads > MAX_THREADS)
        return command_misused(error, "--threads runs from 1 to %d", MAX_THREADS);

    heap_prepare_for_traces();
    g_autoptr(Inputs) inputs = inputs_find(argv + 1, argc - 1, error);
    if (!inputs)
        return EXIT_FAILED;
    if (!results_check_apart(inputs, out, error) ||
        (verdict_path && !inputs_check_output(inputs, verdict_path, error)))
        return EXIT_USAGE;
    if (!min_effect_text && inputs->manifest && inputs->manifest->min_effect > 0)
        min_effect = inputs->manifest->min_effect;
    g_autoptr(Pod) pod = pod_build_for_verdict(inputs, threads, error);
    bool partial = inputs_report_absent(inputs);
    if (!pod)
        return EXIT_FAILED;
    g_autoptr(Arena) arena = arena_new();
    g_auto(Grounds) grounds = {0};
    Verdict verdict = verdict_reach_with_grounds(pod, min_effect, arena, &grounds);
    ProtobufCBinaryData packed = message_pack(arena, verdict.message);
    if (!results_write_verdict(&verdict, out, error) ||
        (verdict_path && !g_file_set_contents_full(verdict_path, (char *)packed.data, packed.len,
                                                   G_FILE_SET_CONTENTS_CONSISTENT, 0666, error)))
        return EXIT_FAILED;
    /* The other files of a large pod take much longer, and one of them may not fit on the disk. */
    results_print(pod, &verdict, stdout);
    fflush(stdout);
    PodTimeline *timeline = pod_timeline_build(&grounds, verdict.message, arena);
    grounds_clear(&grounds);
    size_t warnings_shown = pod->warnings.count;
    if (!pod_add_tables(pod, threads, error))
        return EXIT_FAILED;
    results_print_warnings(pod, warnings_shown, stdout);
    if (!results_write_rest(pod, &verdict, timeline, out, threads, error))
        return EXIT_FAILED;
    /* A program that reads the output gets what it always got. */
    if (isatty(STDOUT_FILENO)) {
        g_autofree char *directory = text_printable(out);
        printf("The report: %s/report.html\n", directory);
    }
    return partial ? EXIT_PARTIAL : EXIT_COMPLETE;
}

const Command merge_command = {
    .name = "merge",
    .arguments = "PATH... --out DIR",
    .summary = "Merge traces into the verdict, the report and multi-host statistics",
    .details = "PATH is a trace, a summary, a run directory, or a log directory (its newest run).",
    .example = "podprof merge logs/plugins/profile/2026_01_31_12_00_00 --out results",
    .run = run,
};
