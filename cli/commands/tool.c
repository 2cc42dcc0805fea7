#include "merge/tools/tool.h"

#include "cli/commands/commands.h"

static bool parse_format(const char *text, const Tool *tool, ToolFormat *format, GError **error)
{
    if (!text || g_str_equal(text, "json"))
        *format = FORMAT_JSON;
    else if (g_str_equal(text, "pb"))
        *format = FORMAT_PB;
    else if (g_str_equal(text, "csv") && tool->has_csv)
        *format = FORMAT_CSV;
    else
        return fail_usage(error, "%s has no format '%s'; use json%s", tool->name, text,
                          tool->has_csv ? ", pb or csv" : " or pb");
    return true;
}

/* Splits each KEY=VALUE in place. */
static bool parse_options(char **pairs, const Tool *tool, GHashTable *options, GError **error)
{
    for (; pairs && *pairs; pairs++) {
        char *equals = strchr(*pairs, '=');
        if (!equals)
            return fail_usage(error, "--option takes KEY=VALUE, not '%s'", *pairs);
        *equals = '\0';
        if (!tool->options || !g_strv_contains(tool->options, *pairs)) {
            g_autofree char *keys =
                tool->options ? g_strjoinv(", ", (char **)tool->options) : g_strdup("none");
            return fail_usage(error, "%s has no option '%s'; it takes %s", tool->name, *pairs,
                              keys);
        }
        g_hash_table_insert(options, *pairs, equals + 1);
    }
    return true;
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_autofree char *format = NULL, *out_dir = NULL, *descriptions = tool_descriptions();
    g_auto(GStrv) pairs = NULL;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format,
         "json (the default), pb, or csv for tables of ops, kernels and collectives", "FORMAT"},
        {"option", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &pairs, "An option of the tool; may repeat",
         "KEY=VALUE"},
        {"out", 0, 0, G_OPTION_ARG_FILENAME, &out_dir, "Where hlo_proto saves the modules", "DIR"},
        {0},
    };
    Command described = *self;
    described.details = descriptions;
    if (!command_parse(&described, entries, &argc, &argv, error))
        return EXIT_USAGE;
    const Tool *tool = argc > 1 ? tool_find(argv[1], error) : NULL;
    if (argc > 1 && !tool)
        return EXIT_USAGE;
    if (argc < 3)
        return command_misused(error, "name a tool and at least one trace or run");

    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) options = g_hash_table_new(g_str_hash, g_str_equal);
    ToolCall call = {.options = options, .out_dir = out_dir, .stream = stdout, .arena = arena};
    if (!parse_format(format, tool, &call.format, error) ||
        !parse_options(pairs, tool, options, error))
        return EXIT_USAGE;
    g_autoptr(Inputs) inputs = inputs_find(argv + 2, argc - 2, error);
    if (!inputs)
        return EXIT_FAILED;
    g_autoptr(Pod) pod = tool->needs_pod ? pod_build(inputs, 0, error) : NULL;
    call.inputs = inputs;
    call.pod = pod;
    bool answered = (pod || !tool->needs_pod) && tool->run(&call, error);
    inputs_mark_truncated(inputs);
    bool partial = inputs_report_absent(inputs);
    return !answered ? EXIT_FAILED : partial ? EXIT_PARTIAL : EXIT_COMPLETE;
}

const Command tool_command = {
    .name = "tool",
    .arguments = "NAME PATH...",
    .summary = "Run one of the profiler's analysis tools over any number of hosts",
    .example = "podprof tool kernel_stats logs --format csv > kernels.csv",
    .run = run,
};
