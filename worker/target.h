/* Talking to one target: the profiler port of a training process, given as HOST:PORT.
 *
 * A call runs on the caller's event loop, keeps its own deadline and ends with exactly one
 * callback, which never comes from inside one of these functions. The TargetCall is gone once it is
 * called. */
#pragma once

#include <event2/event.h>
#include <stdint.h>

#include "common/error.h"

typedef enum {
    TARGET_OK,
    TARGET_DOWN,         /* nothing listens */
    TARGET_BUSY,         /* another capture holds the profiler */
    TARGET_IDLE,         /* the capture worked and recorded nothing */
    TARGET_DIED,         /* the connection broke during the call */
    TARGET_HUNG,         /* it accepted the connection and did not answer in time */
    TARGET_CANNOT_WRITE, /* the target, or we, could not store the trace */
    TARGET_FAILED,       /* anything else, such as a port that is not a profiler's */
} TargetOutcome;

/* One word: "ok", "down", "busy", "idle", "died", "hung", "cannot-write" or "failed". */
const char *target_outcome_name(TargetOutcome outcome);

/* Valid during the callback. */
typedef struct {
    TargetOutcome outcome;
    const char *message; /* names the target, the cause and the next step; "" for TARGET_OK */
    /* When recording began, for traces that do not say: the later of the requested start and the
     * moment that the request was sent. Unix time on this host's clock. */
    int64_t origin_ns;
} TargetResult;

typedef struct {
    /* Unix time on this host's clock; 0 is now. The call may be made long before: it holds the
     * request back until shortly before the start, because a target cannot abort its own wait. */
    int64_t start_ns;
    int64_t duration_ms;
    /* KEY=VALUE strings as net/profiler/options.h reads them; NULL-terminated, or NULL. */
    const char *const *options;
    /* Where the trace goes; it appears whole, and only for TARGET_OK. Syncing it would stall the
     * loop, and is left to the caller. TensorFlow writes the file itself, in a temporary directory
     * beside this path, which it must be able to see. */
    const char *path;
    /* How long the target may stay silent after the window before it counts as hung. 0 gives two
     * minutes. A target that also ignores probes for 10 s, if that is sooner, is hung too. */
    int64_t patience_ms;
} TargetRequest;

typedef struct TargetCall TargetCall;
typedef void TargetDone(const TargetResult *result, void *context);

/* Asks whether a profiler answers, without disturbing it. Cannot tell that it is busy or idle. */
TargetCall *target_probe(struct event_base *base, const char *address, int64_t timeout_ms,
                         TargetDone *done, void *context);

/* Captures one window. The request is copied. */
TargetCall *target_profile(struct event_base *base, const char *address,
                           const TargetRequest *request, TargetDone *done, void *context);

/* Ends the window early and keeps the data. The callback follows as usual. */
void target_terminate(TargetCall *call);

/* Abandons the call and its data, and frees it. There is no callback. Accepts NULL. */
void target_cancel(TargetCall *call);
