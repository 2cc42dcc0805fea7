#include "cli/commands/commands.h"
#include "cli/support/direct_capture.h"
#include "cli/support/follow.h"
#include "cli/support/watching.h"
#include "common/log.h"
#include "common/text.h"
#include "net/profiler/options.h"

enum { FIRST_PROBE_MS = 1000, LONGEST_PROBE_MS = 256 * 1000 };

typedef struct {
    Site site;
    char *duration, *run, *hosts, *raw, *wait, *export_timeout, *min_effect, *targets, *logdir;
    char **options;
    int expect, steps;
    gboolean json;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    site_clear(&arguments->site);
    g_free(arguments->duration);
    g_free(arguments->run);
    g_free(arguments->hosts);
    g_free(arguments->raw);
    g_free(arguments->wait);
    g_free(arguments->export_timeout);
    g_free(arguments->min_effect);
    g_free(arguments->targets);
    g_free(arguments->logdir);
    g_strfreev(arguments->options);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool fill_request(Arena *arena, const Arguments *in, Podprof__CaptureRequest *out,
                         GError **error)
{
    if (in->raw && !g_str_equal(in->raw, "all") && !g_str_equal(in->raw, "none"))
        return fail_usage(error, "--raw takes all or none, not '%s'", in->raw);
    if (in->steps < 0 || in->expect < 0)
        return fail_usage(error, "--steps and --expect cannot be negative");
    if (in->steps && in->duration)
        return fail_usage(error, "give --steps or --duration, not both");
    int64_t duration, wait, export_timeout;
    if (!option_parse_time("--duration", in->duration ?: "2s", 1, MAX_DURATION_MS, &duration,
                           error) ||
        !option_parse_time("--wait", in->wait ?: (in->expect ? "60s" : "5s"), 0, MAX_WAIT_MS, &wait,
                           error) ||
        !option_parse_time("--export-timeout", in->export_timeout ?: "10m", 1, MAX_WAIT_MS,
                           &export_timeout, error) ||
        (in->run && !name_check("run name", in->run, MAX_NAME_BYTES, error)) ||
        (in->min_effect && !text_parse_share(in->min_effect, &out->min_effect, error)) ||
        (in->hosts && !option_check_hosts(in->hosts, error)) ||
        !profile_options_parse(arena, (const char *const *)in->options, error))
        return false;
    out->run = in->run ?: "";
    out->job = in->site.job;
    out->hosts = in->hosts ?: "";
    out->expect = in->expect;
    out->wait_ms = wait / MILLISECOND;
    out->duration_ms = duration / MILLISECOND;
    out->export_timeout_ms = export_timeout / MILLISECOND;
    out->options = in->options;
    out->n_options = in->options ? g_strv_length(in->options) : 0;
    out->raw = g_strcmp0(in->raw, "none") != 0;
    return true;
}

static Podprof__RunResult *capture(Arena *arena, const Site *site, Podprof__CaptureRequest *wanted,
                                   Following *following, GError **error)
{
    Podprof__Request request = PODPROF__REQUEST__INIT;
    request.kind_case = REQUEST(CAPTURE);
    request.capture = wanted;
    return follow_request(arena, site, &request, following, error);
}

/* The job that a capture without --job would take, or "" if that is not yet clear. */
static char *only_job(const Podprof__PodStatus *pod)
{
    char *job = "";
    for (size_t i = 0; i < pod->n_hosts; i++) {
        if (pod->hosts[i]->connected && *job && !g_str_equal(job, pod->hosts[i]->job))
            return "";
        if (pod->hosts[i]->connected)
            job = pod->hosts[i]->job;
    }
    return job;
}

/* Leaves `step_ms` alone if no run of the job had steps. */
static bool recall_step_time(Arena *arena, const Site *site, double *step_ms, GError **error)
{
    const Podprof__Reply *hosts = site_list(arena, site, REQUEST(HOSTS), error);
    const Podprof__Reply *runs = hosts ? site_list(arena, site, REQUEST(RUNS), error) : NULL;
    for (size_t i = runs ? runs->runs->n_runs : 0; i-- > 0 && !*step_ms;) {
        const Podprof__RunStatus *run = runs->runs->runs[i];
        if (run->step_time_ms > 0 && g_str_equal(run->job, only_job(hosts->hosts))) {
            log_info("a step took %.1f ms in the run %s", run->step_time_ms, run->run);
            *step_ms = run->step_time_ms;
        }
    }
    return runs;
}

static bool probe_step_time(Arena *arena, const Site *site, Podprof__CaptureRequest probe,
                            double *step_ms, GError **error)
{
    probe.sample = true;
    for (probe.duration_ms = FIRST_PROBE_MS; probe.duration_ms <= LONGEST_PROBE_MS;
         probe.duration_ms *= 2) {
        log_info("looking for the step time in a window of %d s", (int)probe.duration_ms / 1000);
        Following following = {0};
        const Podprof__RunResult *result = capture(arena, site, &probe, &following, error);
        if (!result)
            return false;
        if (following.interrupted)
            return fail(error, "interrupted while looking for the step time");
        const Podprof__Manifest *manifest = result->manifest;
        if ((*step_ms = manifest->step_time_ms) > 0)
            return true;
        /* A target in the middle of one long step looks idle, so that is worth a longer try. */
        if (manifest->state == RUN_STATE(FAILED) && manifest->n_traces &&
            manifest->traces[0]->target_condition != TARGET_CONDITION(IDLE))
            return fail(error, "cannot find the step time: %s; %s: %s", manifest->cause,
                        manifest->traces[0]->name, manifest->traces[0]->cause);
    }
    return fail(error, "found no whole step in %d s; mark the job's steps, or use --duration",
                LONGEST_PROBE_MS / 1000);
}

static bool size_window(Arena *arena, const Site *site, int steps, Podprof__CaptureRequest *wanted,
                        GError **error)
{
    double step_ms = 0;
    if (site->origin == SITE_RUNNING_JOB) {
        const Podprof__WatchAnswer *answer =
            watching_ask(arena, site, (Podprof__WatchQuery)PODPROF__WATCH_QUERY__INIT, NULL);
        step_ms = answer ? answer->status->step_time_ms : 0;
    }
    if (!steps) {
        wanted->duration_ms =
            step_ms > 0 ? (int64_t)watch_window_ms(step_ms, 0) : wanted->duration_ms;
        return true;
    }
    if ((!step_ms && !recall_step_time(arena, site, &step_ms, error)) ||
        (!step_ms && !probe_step_time(arena, site, *wanted, &step_ms, error)))
        return false;
    double window_ms = watch_window_ms(step_ms, steps);
    if (!(window_ms <= MAX_DURATION_MS))
        return fail(error, "%d steps of %.1f ms pass the limit of one hour; ask for fewer", steps,
                    step_ms);
    wanted->duration_ms = (int64_t)window_ms;
    log_info("capturing %.2f s for %d step%s", wanted->duration_ms / 1e3, steps, plural(steps));
    return true;
}

static ExitCode exit_code_of(const Podprof__Manifest *manifest)
{
    return manifest->state == RUN_STATE(COMPLETE) ? EXIT_COMPLETE
           : manifest->state == RUN_STATE(FAILED) ? EXIT_FAILED
                                                  : EXIT_PARTIAL;
}

static ExitCode capture_targets(Arena *arena, Arguments *in, GError **error)
{
    if (!in->targets || !in->logdir)
        return command_misused(error, "--targets and --logdir go together");
    if (in->site.collector || in->site.key_path || in->steps || in->hosts || in->expect ||
        in->wait || in->raw)
        return command_misused(error,
                               "--targets uses no collector, and so takes none of --collector, "
                               "--key, --steps, --hosts, --expect, --wait and --raw");
    option_default(&in->site.job, "PODPROF_JOB", "");
    Podprof__CaptureRequest wanted = PODPROF__CAPTURE_REQUEST__INIT;
    const Podprof__RunResult *result =
        fill_request(arena, in, &wanted, error)
            ? direct_capture(arena, in->targets, in->logdir, &wanted, error)
            : NULL;
    if (!result)
        return EXIT_FAILED;
    g_autofree char *answer = text_printable_lines(result->answer);
    if (!in->json)
        puts(answer);
    follow_print_receipt(result, in->json);
    return exit_code_of(result->manifest);
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Arguments) in = {0};
    const GOptionEntry options[] = {
        SITE_OPTIONS(in.site),
        JOB_OPTION(in.site, "The job to capture, if there are several"),
        TEXT_OPTION("duration", &in.duration, "TIME",
                    "The length of the window (2s; under `run`, about ten steps)"),
        {"steps", 0, 0, G_OPTION_ARG_INT, &in.steps, "Size the window to hold N whole steps", "N"},
        TEXT_OPTION("run", &in.run, "NAME", "The run's name (the date and time)"),
        TEXT_OPTION("hosts", &in.hosts, "LIST",
                    "Only these, as in 'node[01-16]'; any that is absent is named"),
        {"expect", 0, 0, G_OPTION_ARG_INT, &in.expect, "Wait for N hosts with live targets", "N"},
        TEXT_OPTION("wait", &in.wait, "TIME", "How long to wait for hosts (5s; 60s with --expect)"),
        {"option", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &in.options,
         "A tracer level or a framework's advanced option; repeats", "KEY=VALUE"},
        TEXT_OPTION("raw", &in.raw, "all|none", "With none, raw traces wait for `podprof fetch`"),
        TEXT_OPTION("min-effect", &in.min_effect, "SHARE",
                    "The share of the step that a finding must cost (10%)"),
        TEXT_OPTION("export-timeout", &in.export_timeout, "TIME",
                    "How long a target may take to hand over its trace (10m)"),
        TEXT_OPTION("targets", &in.targets, "LIST",
                    "Call these profiler ports with no daemons, as in 'node[01-16]:9012'"),
        TEXT_OPTION("logdir", &in.logdir, "DIR", "With --targets, where the run goes"),
        FLAG_OPTION("json", &in.json, "Print the receipt as JSON"),
        {NULL},
    };
    g_autoptr(Arena) arena = arena_new();
    Podprof__CaptureRequest wanted = PODPROF__CAPTURE_REQUEST__INIT;
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error))
        return EXIT_FAILED;
    if (in.targets || in.logdir)
        return capture_targets(arena, &in, error);
    if (!site_settle(&in.site, KEY_ROLE_OPERATOR, error) ||
        !fill_request(arena, &in, &wanted, error) ||
        (!in.duration && !size_window(arena, &in.site, in.steps, &wanted, error)))
        return EXIT_FAILED;

    Following following = {.show_answer = !in.json};
    const Podprof__RunResult *result = capture(arena, &in.site, &wanted, &following, error);
    site_explain_silence(&in.site, error);
    if (!result)
        return EXIT_FAILED;
    const Podprof__Manifest *manifest = result->manifest;
    follow_print_receipt(result, in.json);
    if (manifest->state == RUN_STATE(FAILED))
        return EXIT_FAILED;
    if (manifest->steps < in.steps && !following.interrupted)
        log_warning("the window held %d of the %d steps, as they have become slower; %s",
                    (int)manifest->steps, in.steps,
                    manifest->steps ? "the same command now takes a longer one"
                                    : "take a longer one with --duration");
    return exit_code_of(manifest);
}

const Command capture_command = {
    .name = "capture",
    .arguments = "",
    .summary = "Capture every host of a job at one instant, and say what slows it",
    .details = "On a host where you have a job under `podprof run`, it needs no option.\n\n"
               "The options host_tracer_level, device_tracer_level and python_tracer_level set\n"
               "the tracers; other keys go to the framework's advanced_configuration.\n\n"
               "Ctrl-C ends the window early and keeps the data; a second Ctrl-C cancels.\n"
               "The exit code is 3 if there are results and some host or trace is missing.",
    .example = "podprof capture --collector head:7420 --duration 2s --hosts 'node[01-16]'",
    .run = run,
};
