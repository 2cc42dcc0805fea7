/* A stand-in for a framework's profiler server, which answers with a trace that it was given. */
#pragma once

#include "net/profiler/server.h"

typedef struct {
    GBytes *trace; /* borrowed */
    /* "inline" (the default) answers as JAX does and "file" as TensorFlow does. The faults are
     * "idle", "busy", "unwritable", "elsewhere" (claims to have written a file), "hang" (answers
     * only probes), and "die" and "freeze", which kill or stop the process as the window ends.
     * "gpu" is "inline" with a tracer that takes only the advanced options named gpu_*. */
    const char *mode;
    int64_t export_delay_ms;
    int64_t clock_offset_ns; /* its clock minus the true one */
    /* Gets a JSON object per line: `event` (start, stop or cancel), `port`, the true `time_ns`,
     * and for a start `requested_ns`, `duration_ms` and `options`. May be NULL. */
    FILE *log;
} ReplaySpec;

typedef struct Replay Replay;

/* Takes over `listener`, from tcp_listen(). */
Replay *replay_new(struct event_base *base, int listener, const ReplaySpec *spec);
void replay_free(Replay *replay);
