/* A user's program that calls all of the tracer's API. Prints its port, then runs until killed. */
#include <podprof/tracer.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void train_step(PodprofTracer *tracer, int64_t step)
{
    PODPROF_SCOPE(podprof_begin_step(tracer, step));

    PodprofSpan input = podprof_begin_input(tracer);
    podprof_end(podprof_begin_stage(tracer, "Batch"));
    podprof_end(input);
    {
        PODPROF_NAMED_SCOPE(layer, podprof_begin(tracer, "dense:MatMul"));
        podprof_set_int(layer, "rows", 64);
        podprof_set_double(layer, "scale", 0.5);
        podprof_set_text(layer, "mode", "train");
        usleep(1000);
    }
    podprof_end(podprof_begin_detail(tracer, "detail", 2));
    podprof_end(podprof_begin_collective(tracer, "gradients:AllReduce", step));
}

int main(void)
{
    char *problem = NULL;
    if (podprof_tracer_start("not an address", &problem) || !problem)
        return 1;
    free(problem);
    podprof_tracer_stop(podprof_tracer_start("127.0.0.1:0", NULL));

    PodprofTracer *tracer = podprof_tracer_start("127.0.0.1:0", NULL);
    if (!tracer)
        return 1;
    printf("%d\n", podprof_tracer_port(tracer));
    fflush(stdout);
    for (int64_t step = 0;; step++)
        train_step(tracer, step);
}
