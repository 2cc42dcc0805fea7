/* Threads for work that would stall the event loop, such as syncing a large file. */
#pragma once

#include "net/loop.h"

typedef struct Background Background;
typedef void BackgroundStep(void *job);

Background *background_new(Loop *loop, int threads);

/* Waits for the jobs that were given, and calls their `done`. */
void background_free(Background *background);

/* Calls `work` on another thread, then `done`, which may be NULL, from the loop. */
void background_run(Background *background, BackgroundStep *work, BackgroundStep *done, void *job);
