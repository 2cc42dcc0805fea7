/* The worker's side of watching, as a state machine: it sends digests of the ranks' beats, and does
 * what the collector orders. proto/podprof/watch.proto has the messages. */
#pragma once

#include "proto/watch.h"
#include "worker/core/worker.h"

typedef struct Watcher Watcher;

/* Each takes the context given to watcher_new(). */
typedef struct {
    /* Adds the ranks as they are now and, if `take_steps`, the steps since that was last asked. */
    void (*describe_ranks)(void *io, bool take_steps, Arena *arena, Digest *digest);
    /* Gives up any earlier sampling. Later, watcher_sampled() gets the stacks of all that run. */
    void (*sample)(void *io, unsigned seconds);
    void (*announce)(void *io, const Podprof__Notice *notice);
    void (*note_timed_capture)(void *io);
    /* Whether the command for an incident still runs. */
    bool (*is_announcing)(void *io);
} WatcherIo;

/* Adds itself to the worker's services. It borrows `settings`. */
Watcher *watcher_new(Worker *worker, const WatchSettings *settings, const WatcherIo *io,
                     void *context);
void watcher_free(Watcher *watcher);

/* Copies them. */
void watcher_sampled(Watcher *watcher, RankStacks *const *stacks, size_t count);
