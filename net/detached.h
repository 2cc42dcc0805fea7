/* A thread for one call that may hang, such as a name lookup. Unlike a Background, it is never
 * waited for, so it cannot hold up an exit either. */
#pragma once

#include "net/loop.h"

typedef struct Detached Detached;

typedef struct {
    void (*work)(void *job);                /* on the thread; it may touch nothing but the job */
    void (*done)(void *job, void *context); /* from the loop; the Detached is gone after it */
    void (*free)(void *job);                /* at the very end, on either thread */
} DetachedSteps;

/* Takes over `job`. `steps` must be static. */
Detached *detached_start(Loop *loop, const DetachedSteps *steps, void *job, void *context);

/* There will be no `done`. Accepts NULL. */
void detached_abandon(Detached *detached);
