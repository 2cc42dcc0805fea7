#include "common/parallel.h"

#include <glib.h>
#include <sched.h>
#include <stdatomic.h>

/* Before 2.80, g_get_num_processors() counts all of the machine's. */
unsigned parallel_cores(void)
{
    enum { LARGEST_MACHINE = 8192 };
    cpu_set_t allowed[LARGEST_MACHINE / CPU_SETSIZE] = {0};
    sched_getaffinity(0, sizeof allowed, allowed);
    int count = CPU_COUNT_S(sizeof allowed, allowed);
    return MAX(count, 1);
}

typedef struct {
    ParallelJob *job;
    void *context;
    size_t count;
    atomic_size_t next;
} Loop;

static void *take_jobs(void *data)
{
    Loop *loop = data;
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->job(loop->context, index);
    return NULL;
}

void parallel_for(size_t count, unsigned threads, ParallelJob *job, void *context)
{
    Loop loop = {job, context, count};
    size_t helpers = MAX(MIN(threads, count), 1) - 1;
    g_autofree GThread **started = g_new(GThread *, helpers);
    size_t running = 0;
    /* Under a limit on threads, those that did start do all the work. */
    while (running < helpers &&
           (started[running] = g_thread_try_new("parallel", take_jobs, &loop, NULL)))
        running++;
    take_jobs(&loop);
    for (size_t i = 0; i < running; i++)
        g_thread_join(started[i]);
}
