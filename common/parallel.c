#include "common/parallel.h"

#include <glib.h>
#include <stdatomic.h>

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
    for (size_t i = 0; i < helpers; i++)
        started[i] = g_thread_new("parallel", take_jobs, &loop);
    take_jobs(&loop);
    for (size_t i = 0; i < helpers; i++)
        g_thread_join(started[i]);
}
