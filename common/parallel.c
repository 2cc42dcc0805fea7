#include "common/parallel.h"

#include <glib.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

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

typedef struct {
    ParallelJob *job, *finish;
    void *context;
    size_t count, ahead;
    bool *done;
    GMutex lock;
    GCond advanced;
    size_t finished;
} OrderedLoop;

static void run_ordered_job(void *data, size_t index)
{
    OrderedLoop *loop = data;
    g_mutex_lock(&loop->lock);
    while (index >= loop->finished + loop->ahead)
        g_cond_wait(&loop->advanced, &loop->lock);
    g_mutex_unlock(&loop->lock);
    loop->job(loop->context, index);
    g_mutex_lock(&loop->lock);
    loop->done[index] = true;
    /* The thread of the oldest job finishes it, and all that are done behind it. */
    for (; index == loop->finished && index < loop->count && loop->done[index]; index++) {
        g_mutex_unlock(&loop->lock);
        loop->finish(loop->context, index);
        g_mutex_lock(&loop->lock);
        loop->finished++;
        g_cond_broadcast(&loop->advanced);
    }
    g_mutex_unlock(&loop->lock);
}

void parallel_for_ordered(size_t count, unsigned threads, size_t ahead, ParallelJob *job,
                          ParallelJob *finish, void *context)
{
    g_autofree bool *done = g_new0(bool, count);
    OrderedLoop loop = {job, finish, context, count, MAX(ahead, 1), done};
    g_mutex_init(&loop.lock);
    g_cond_init(&loop.advanced);
    parallel_for(count, threads, run_ordered_job, &loop);
    g_cond_clear(&loop.advanced);
    g_mutex_clear(&loop.lock);
}
