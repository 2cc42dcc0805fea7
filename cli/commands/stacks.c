#include "cli/commands/commands.h"
#include "cli/support/watching.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/json/json.h"

enum { POLL_GAP_US = 200 * 1000, NAMES_SHOWN = 8 };

static void print_line(const char *indent, const char *text)
{
    g_autofree char *printable = text_printable(text);
    if (*text)
        printf("%s%s\n", indent, printable);
}

static void print_group(const StackGroup *group)
{
    g_autoptr(GString) heading = g_string_new(NULL);
    g_string_printf(heading, "%u rank%s%s:", group->count, plural(group->count),
                    group->is_waiting ? ", waiting for the device or for peers" : "");
    for (size_t i = 0; i < MIN(group->n_traces, NAMES_SHOWN); i++)
        g_string_append_printf(heading, " %s", group->traces[i]);
    if (group->n_traces > NAMES_SHOWN)
        g_string_append_printf(heading, " and %zu more", group->n_traces - NAMES_SHOWN);
    print_line("", heading->str);
    print_line("  ", group->problem);
    print_line("  ", group->helper);
    for (size_t i = 0; i < group->n_frames; i++)
        print_line("    ", group->frames[i]);
}

static Podprof__PodStacks *fetch_stacks(Arena *arena, const Site *site, GError **error)
{
    Podprof__WatchQuery query = PODPROF__WATCH_QUERY__INIT;
    query.stacks = true;
    for (;; g_usleep(POLL_GAP_US)) {
        const Podprof__WatchAnswer *answer = watching_ask(arena, site, query, error);
        if (!answer || answer->stacks)
            return answer ? answer->stacks : NULL;
        query.ticket = answer->ticket;
    }
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Site) site = {0};
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        SITE_OPTIONS(site),
        JOB_OPTION(site, "The job, if there are several"),
        FLAG_OPTION("json", &json, "Print JSON, which names every rank"),
        {NULL},
    };
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) ||
        !site_settle(&site, KEY_ROLE_OPERATOR, error))
        return EXIT_FAILED;
    g_autoptr(Arena) arena = arena_new();
    const Podprof__PodStacks *stacks = fetch_stacks(arena, &site, error);
    if (!stacks)
        return EXIT_FAILED;
    if (!stacks->n_groups) {
        fail(error, "no process of job %s has imported JAX, TensorFlow or PyTorch yet",
             stacks->job);
        return EXIT_FAILED;
    }
    if (json)
        json_write_message(stdout, stacks, JSON_OWN);
    bool lacks_some = false;
    for (size_t i = 0; i < stacks->n_groups; i++) {
        lacks_some |= !stacks->groups[i]->n_frames;
        if (!json && i)
            putchar('\n');
        if (!json)
            print_group(stacks->groups[i]);
    }
    if (*stacks->shortfall)
        log_warning("%s", stacks->shortfall);
    return lacks_some ? EXIT_PARTIAL : EXIT_COMPLETE;
}

const Command stacks_command = {
    .name = "stacks",
    .arguments = "",
    .summary = "Print where every rank of a job under `podprof run` is, with like ranks together",
    .details =
        "Each rank is sampled for a second, without being stopped. Its most frequent stack is\n"
        "shown, innermost frame first. The exit code is 3 if some rank gave no stack.",
    .example = "podprof stacks",
    .run = run,
};
