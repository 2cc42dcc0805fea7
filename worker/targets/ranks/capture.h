/* One rank's capture under `podprof run`: its framework's trace, through a port that is opened for
 * it or through Kineto, and samples of its stacks in the same window. */
#pragma once

#include "worker/ranks/ranks.h"
#include "worker/targets/kineto/server.h"

/* As target_start(). `ranks` and `kineto` must outlive the call. */
TargetCall *rank_capture_start(Loop *loop, Ranks *ranks, KinetoServer *kineto,
                               const TargetRequest *request, TargetDone *done, void *context);
