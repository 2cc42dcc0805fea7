#include "net/background.h"

#include <sys/eventfd.h>
#include <unistd.h>

struct Background {
    GThreadPool *pool;
    GAsyncQueue *finished;
    LoopEvent *wake;
};

typedef struct {
    BackgroundStep *work, *done;
    void *job;
} Task;

static void run_task(void *data, void *context)
{
    Background *background = context;
    Task *task = data;
    task->work(task->job);
    g_async_queue_push(background->finished, task);
    eventfd_write(event_get_fd(background->wake), 1);
}

static void finish_tasks(Background *background)
{
    for (Task *task; (task = g_async_queue_try_pop(background->finished)); g_free(task)) {
        if (task->done)
            task->done(task->job);
    }
}

static void on_wake(evutil_socket_t fd, G_GNUC_UNUSED short what, void *background)
{
    eventfd_t count;
    eventfd_read(fd, &count);
    finish_tasks(background);
}

Background *background_new(Loop *loop, int threads)
{
    Background *background = g_new(Background, 1);
    background->pool = g_thread_pool_new(run_task, background, threads, FALSE, NULL);
    background->finished = g_async_queue_new();
    background->wake = event_new(loop, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), EV_READ | EV_PERSIST,
                                 on_wake, background);
    event_add(background->wake, NULL);
    return background;
}

void background_free(Background *background)
{
    if (!background)
        return;
    g_thread_pool_free(background->pool, FALSE, TRUE);
    finish_tasks(background);
    int fd = event_get_fd(background->wake);
    event_free(background->wake);
    close(fd);
    g_async_queue_unref(background->finished);
    g_free(background);
}

void background_run(Background *background, BackgroundStep *work, BackgroundStep *done, void *job)
{
    Task task = {work, done, job};
    g_thread_pool_push(background->pool, g_memdup2(&task, sizeof task), NULL);
}
