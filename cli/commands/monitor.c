#include "collector/gateway/monitor.h"

#include "cli/commands/commands.h"
#include "cli/support/follow.h"

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Site) site = {0};
    g_autofree char *duration = NULL;
    const GOptionEntry options[] = {
        SITE_OPTIONS(site),
        JOB_OPTION(site, "The job to sample, if there are several"),
        TEXT_OPTION("duration", &duration, "TIME", "The length of the sample (1s)"),
        {NULL},
    };
    int64_t duration_ns = 0;
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) ||
        !site_settle(&site, KEY_ROLE_OPERATOR, error) ||
        (duration &&
         !option_parse_time("--duration", duration, 1, MAX_DURATION_MS, &duration_ns, error)))
        return EXIT_FAILED;

    Podprof__CaptureRequest sample = monitor_request(duration_ns / MILLISECOND);
    sample.job = site.job;
    Podprof__Request request = PODPROF__REQUEST__INIT;
    request.kind_case = REQUEST(CAPTURE);
    request.capture = &sample;
    g_autoptr(Arena) arena = arena_new();
    const Podprof__RunResult *result =
        follow_request(arena, &site, &request, &(Following){0}, error);
    if (!result)
        return EXIT_FAILED;
    g_autofree char *text = monitor_describe(result);
    bool failed = result->manifest->state == RUN_STATE(FAILED);
    fputs(text, failed ? stderr : stdout);
    if (failed)
        return EXIT_FAILED;
    return result->manifest->state == RUN_STATE(COMPLETE) ? EXIT_COMPLETE : EXIT_PARTIAL;
}

const Command monitor_command = {
    .name = "monitor",
    .arguments = "",
    .summary = "Print the pod's step time, slowest host and load from one short sample",
    .details = "It keeps no trace. A sample holds the job's profiler lock, as a capture does.",
    .example = "podprof monitor --collector head:7420 --duration 3s",
    .run = run,
};
