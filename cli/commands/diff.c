#include <math.h>

#include "cli/commands/commands.h"
#include "cli/support/columns.h"
#include "cli/support/site.h"
#include "common/log.h"
#include "common/text.h"
#include "merge/diff/diff.h"
#include "proto/json/json.h"

/* Smaller changes would print as zero. */
#define LEAST_SHOWN_MS 0.0005
enum { MAX_ROWS = 10, MAX_NAME_CHARACTERS = 100 };

static void print_run(char label, const Podprof__Diff__Run *run)
{
    printf("%c: %u trace%s, ", label, run->traces, plural(run->traces));
    if (run->steps)
        printf("%u step%s of %.3f ± %.3f ms\n", run->steps, plural(run->steps), run->step_time_ms,
               run->noise_ms);
    else
        puts("no steps");
    for (size_t i = 0; i < run->n_verdict; i++) {
        g_autofree char *sentence = text_printable(run->verdict[i]);
        printf("   %s\n", sentence);
    }
}

static void add_change(Columns *columns, const Podprof__Diff__Change *change)
{
    columns_add(columns, "%+10.3f", change->change_ms);
    if (change->a_ms && change->b_ms)
        columns_add(columns, "%+7.1f%%", 100 * change->change_ms / change->a_ms);
    else
        columns_add(columns, "%8s", change->b_ms ? "new" : "gone");
    columns_add(columns, "%9.3f", change->a_ms);
    columns_add(columns, "%9.3f", change->b_ms);
    g_autofree char *name = g_utf8_make_valid(change->name, -1);
    bool cut = g_utf8_strlen(name, -1) > MAX_NAME_CHARACTERS;
    if (cut)
        *g_utf8_offset_to_pointer(name, MAX_NAME_CHARACTERS) = '\0';
    columns_add(columns, "%s%s%s%s", change->module, *change->module ? "/" : "", name,
                cut ? "..." : "");
}

static void print_changes(const char *title, Podprof__Diff__Change *const *changes, size_t count)
{
    size_t changed = 0;
    while (changed < count && fabs(changes[changed]->change_ms) >= LEAST_SHOWN_MS)
        changed++;
    if (!changed)
        return;
    g_autofree char *headings = g_strdup_printf(" change ms\t\t     A ms\t     B ms\t%s", title);
    Columns *columns = columns_new(headings);
    for (size_t i = 0; i < MIN(changed, MAX_ROWS); i++)
        add_change(columns, changes[i]);
    putchar('\n');
    columns_finish(columns);
    if (changed > MAX_ROWS)
        printf("and %zu smaller change%s; --json has them all\n", changed - MAX_ROWS,
               plural(changed - MAX_ROWS));
}

static void print_diff(const Podprof__Diff *diff)
{
    static const char *const outcomes[] = {
        [PODPROF__DIFF__GATE__PASSED] = "Passed: the step time is within",
        [PODPROF__DIFF__GATE__REGRESSION] = "Regression: the step time grew beyond",
        [PODPROF__DIFF__GATE__INCOMPLETE] =
            "Not passed: hosts are missing, though the step time of the rest is within",
    };
    print_run('A', diff->a);
    print_run('B', diff->b);
    if (diff->per_step)
        printf("\nStep time: %+.3f ms (%+.1f%%). Times below are per step.\n",
               diff->b->step_time_ms - diff->a->step_time_ms, 100 * diff->step_time_change);
    print_changes("part of the budget", diff->budget, diff->n_budget);
    print_changes("part of the step", diff->breakdown, diff->n_breakdown);
    print_changes("device op", diff->device_ops, diff->n_device_ops);
    print_changes("kernel", diff->kernels, diff->n_kernels);
    print_changes("host op", diff->host_ops, diff->n_host_ops);
    print_changes("annotation", diff->annotations, diff->n_annotations);
    if (diff->gate && diff->per_step)
        printf("\n%s the limit of %g%%.\n", outcomes[diff->gate], 100 * diff->fail_over);
}

static ExitCode conclude(const Podprof__Diff *diff, GError **error)
{
    for (size_t i = 0; i < diff->n_warnings; i++)
        log_warning("%s", diff->warnings[i]);
    if (diff->gate == PODPROF__DIFF__GATE__NO_STEPS) {
        fail(error, "--fail-over needs steps in both runs; mark them, or capture for longer");
        return EXIT_FAILED;
    }
    if (diff->gate == PODPROF__DIFF__GATE__REGRESSION)
        return EXIT_REGRESSION;
    bool partial =
        diff->gate == PODPROF__DIFF__GATE__INCOMPLETE || diff->a->n_missing || diff->b->n_missing;
    return partial ? EXIT_PARTIAL : EXIT_COMPLETE;
}

/* A word that is no path is the name of one of the collector's runs. */
static char *find_run(Arena *arena, Site *site, char *word, GError **error)
{
    if (strchr(word, '/') || g_file_test(word, G_FILE_TEST_EXISTS))
        return word;
    const Podprof__Reply *reply = site->job || site_settle(site, KEY_ROLE_OPERATOR, error)
                                      ? site_list(arena, site, REQUEST(RUNS), error)
                                      : NULL;
    if (!reply) {
        g_prefix_error(error, "%s is no file or folder, and cannot be looked up as a run: ", word);
        return NULL;
    }
    for (size_t i = 0; i < reply->runs->n_runs; i++) {
        const Podprof__RunStatus *run = reply->runs->runs[i];
        if (!g_str_equal(run->run, word))
            continue;
        if (g_file_test(run->directory, G_FILE_TEST_IS_DIR))
            return run->directory;
        fail(error, "this machine does not see the run %s; copy %s here from the collector's", word,
             *run->directory ? run->directory : "its folder");
        return NULL;
    }
    fail(error, "%s is no file or folder, nor a run that `podprof runs` lists", word);
    return NULL;
}

static Pod *load_run(char *path, Inputs **inputs, GError **error)
{
    Pod *pod = NULL;
    if ((*inputs = inputs_find(&path, 1, error))) {
        pod = pod_build(*inputs, 0, error);
        inputs_report_absent(*inputs);
    }
    if (!pod)
        g_prefix_error(error, "%s: ", path);
    return pod;
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_autofree char *fail_over_text = NULL;
    gboolean json = false;
    g_auto(Site) site = {0};
    const GOptionEntry entries[] = {
        {"fail-over", 0, 0, G_OPTION_ARG_FILENAME, &fail_over_text,
         "Exit with 4 if B's step time exceeds A's by more than this, such as 5%", "SHARE"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print every change, as JSON"},
        SITE_OPTIONS(site),
        {0},
    };
    double fail_over = 0;
    if (!command_parse(self, entries, &argc, &argv, error) ||
        (fail_over_text && !text_parse_share(fail_over_text, &fail_over, error)))
        return EXIT_USAGE;
    if (argc != 1 + RUN_COUNT)
        return command_misused(error, "give two runs: the baseline, then the one to judge");

    g_autoptr(Arena) arena = arena_new();
    char *paths[RUN_COUNT];
    for (int i = 0; i < RUN_COUNT; i++) {
        if (!(paths[i] = find_run(arena, &site, argv[1 + i], error)))
            return EXIT_FAILED;
    }
    g_autoptr(Inputs) inputs_a = NULL, inputs_b = NULL;
    g_autoptr(Pod) a = load_run(paths[0], &inputs_a, error);
    g_autoptr(Pod) b = a ? load_run(paths[1], &inputs_b, error) : NULL;
    if (!b)
        return EXIT_FAILED;
    const Podprof__Diff *diff =
        diff_runs((const Pod *[]){a, b}, fail_over_text ? &fail_over : NULL, arena);
    if (json)
        json_write_message(stdout, diff, JSON_OWN);
    else
        print_diff(diff);
    return conclude(diff, error);
}

const Command diff_command = {
    .name = "diff",
    .arguments = "A B",
    .summary = "Show what changed between two runs, or gate on the step time",
    .details = "A and B are each a run directory, a log directory (its newest run), a folder of "
               "traces,\none trace or summary, or a name that `podprof runs` prints.",
    .example = "podprof diff logs/plugins/profile/before logs/plugins/profile/after --fail-over 5%",
    .run = run,
};
