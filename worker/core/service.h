/* A service is a protocol of its own that shares the worker's connection, and talks to the
 * collector's service of the same name. Like the worker it is a state machine, so it runs on a
 * simulated clock too.
 *
 * Messages may be lost, or be sent while nobody listens, so a service acknowledges and repeats by
 * itself. Times are steady, in nanoseconds. */
#pragma once

#include "net/control/control.h"

/* Each function takes the state that was given to worker_add_service(). */
typedef struct {
    const char *name;
    /* The payload is valid during the call. */
    void (*receive)(void *state, ProtobufCBinaryData payload, int64_t now);
    /* Does what is due, and returns when to call it again, or NEVER. */
    int64_t (*advance)(void *state, int64_t now);
    /* The worker has been told to stop, and may do so after the next `advance`. */
    void (*drain)(void *state);
    /* Whether the worker should put off stopping, within its time limit. May be NULL. */
    bool (*is_busy)(const void *state, int64_t now);
} WorkerService;
