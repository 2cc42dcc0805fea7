/* A worker's targets, each reached through the driver that its address selects.
 *
 * A call runs on the event loop, keeps its own deadline and ends with exactly one callback, which
 * never comes from inside one of these functions. The TargetCall is gone once it is called. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "net/loop.h"
#include "worker/core/target.h"

typedef struct Targets Targets;
typedef struct TargetCall TargetCall;
typedef void TargetDone(const TargetResult *result, void *context);

/* The addresses must outlive the result. Below, `target` is a position in `specs`. */
Targets *targets_open(Loop *loop, const TargetSpec *specs, size_t count, GError **error);
/* Cancel all calls first. Accepts NULL. */
void targets_close(Targets *targets);

/* Asks whether a profiler answers, without disturbing it. Cannot tell that it is busy or idle.
 * A target has one probe at a time. */
TargetCall *target_probe(Targets *targets, size_t target, int64_t timeout_ms, TargetDone *done,
                         void *context);

/* Says that a capture is likely to follow. Never blocks. */
void targets_prepare(Targets *targets);

/* The process of the target, or of its member, as last found, or 0 if that is not known. Never
 * blocks. */
pid_t target_process_id(const Targets *targets, size_t target, const char *member);

/* Captures one window. The request is copied. */
TargetCall *target_start(Targets *targets, size_t target, const TargetRequest *request,
                         TargetDone *done, void *context);

/* Ends the window early, if the target can, and keeps the data. The callback follows as usual. */
void target_stop(TargetCall *call);

/* Abandons the call and its data, and frees it. There is no callback. Accepts NULL. */
void target_cancel(TargetCall *call);
