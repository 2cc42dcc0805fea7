#include "net/detached.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* The loop and the thread each hold a reference. */
struct Detached {
    const DetachedSteps *steps;
    void *job, *context;
    int fd;
    LoopEvent *finished;
};

static void clear(void *self)
{
    Detached *detached = self;
    detached->steps->free(detached->job);
    if (detached->fd >= 0)
        close(detached->fd);
}

void detached_abandon(Detached *detached)
{
    if (!detached)
        return;
    event_free(detached->finished);
    g_atomic_rc_box_release_full(detached, clear);
}

static void on_finished(EVENT_ARGUMENTS, void *self)
{
    Detached *detached = self;
    detached->steps->done(detached->job, detached->context);
    detached_abandon(detached);
}

static void *run(void *self)
{
    Detached *detached = self;
    detached->steps->work(detached->job);
    eventfd_write(detached->fd, 1);
    g_atomic_rc_box_release_full(detached, clear);
    return NULL;
}

Detached *detached_start(Loop *loop, const DetachedSteps *steps, void *job, void *context)
{
    Detached *detached = g_atomic_rc_box_new(Detached);
    int fd = eventfd(0, EFD_CLOEXEC);
    *detached =
        (Detached){steps, job, context, fd, event_new(loop, fd, EV_READ, on_finished, detached)};
    g_atomic_rc_box_acquire(detached);
    GThread *thread = fd < 0 ? NULL : g_thread_try_new("detached", run, detached, NULL);
    if (thread) {
        event_add(detached->finished, NULL);
        g_thread_unref(thread);
    } else {
        /* Out of threads or descriptors, a stall is better than no answer. */
        event_active(detached->finished, EV_READ, 0);
        run(detached);
    }
    return detached;
}
