/* Prints the nanoseconds that a clock reading takes, then a span between captures, then within one.
 */
#include <stdio.h>
#include <time.h>

#include "net/clock.h"
#include "net/loop.h"
#include "tracer/tracer.h"
#include "worker/targets/targets.h"

enum { REPEATS = 500000, ROUNDS = 5, LONG_MS = 3600 * 1000 };

static void read_clock(G_GNUC_UNUSED PodprofTracer *tracer)
{
    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
}

static void make_span(PodprofTracer *tracer)
{
    PODPROF_SCOPE(podprof_begin(tracer, "layer:MatMul"));
}

static double least_ns(void (*action)(PodprofTracer *), PodprofTracer *tracer)
{
    int64_t least = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = clock_now().steady;
        for (int i = 0; i < REPEATS; i++)
            action(tracer);
        int64_t taken = clock_now().steady - start;
        least = MIN(least, taken);
    }
    return (double)least / REPEATS;
}

static void on_done(const TargetResult *result, G_GNUC_UNUSED void *context)
{
    g_error("%s", result->message);
}

int main(void)
{
    PodprofTracer *tracer = podprof_tracer_start("127.0.0.1:0", NULL);
    printf("%g %g ", least_ns(read_clock, tracer), least_ns(make_span, tracer));

    struct event_base *base = event_base_new();
    g_autofree char *address = g_strdup_printf("127.0.0.1:%d", podprof_tracer_port(tracer));
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "never-written", NULL);
    const TargetRequest request = {.duration_ms = LONG_MS, .path = path};
    Targets *targets = targets_open(base, &(TargetSpec){"a", address}, 1, NULL);
    TargetCall *call = target_start(targets, 0, &request, on_done, NULL);
    while (!podprof_begin(tracer, "open").thread)
        event_base_loop(base, EVLOOP_NONBLOCK);
    printf("%g\n", least_ns(make_span, tracer));

    target_cancel(call);
    targets_close(targets);
    event_base_free(base);
    podprof_tracer_stop(tracer);
    return 0;
}
