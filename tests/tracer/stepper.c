/* A native rank for tests of `podprof run`: stepper STEP_MS FILE. It makes FILE at its first step.
 * SIGUSR1 makes it hang until the next one, and once FILE is gone it exits with code 7. */
#include <glib.h>
#include <signal.h>
#include <unistd.h>

#include "tracer/tracer.h"

enum { EXIT_CODE = 7 };

static volatile sig_atomic_t hangs;

static void toggle_hang(G_GNUC_UNUSED int number)
{
    hangs = !hangs;
}

int main(int argc, char **argv)
{
    PodprofTracer *tracer = podprof_tracer_start("127.0.0.1:0", NULL);
    signal(SIGUSR1, toggle_hang);
    g_autofree char *pid = g_strdup_printf("%d", getpid());
    if (argc != 3 || !tracer || !g_file_set_contents(argv[2], pid, -1, NULL))
        return 1;
    for (int64_t step = 0; access(argv[2], F_OK) == 0; step += !hangs) {
        PODPROF_SCOPE(hangs ? (PodprofSpan){0} : podprof_begin_step(tracer, step));
        PODPROF_SCOPE(podprof_begin(tracer, "layer:MatMul"));
        g_usleep(g_ascii_strtoull(argv[1], NULL, 10) * 1000);
    }
    podprof_tracer_stop(tracer);
    return EXIT_CODE;
}
