/* Samples one rank's stacks for a while. py-spy does it from outside, without stopping the rank.
 * Where it cannot, the agent's thread does, which needs the GIL and sees no child process. */
#pragma once

#include "net/loop.h"
#include "worker/ranks/ranks.h"

typedef struct Sampling Sampling;

/* Called once, from the loop. The stacks are valid during the call, and the Sampling is gone. */
typedef void SamplingDone(const RankStacks *stacks, void *context);

/* It keeps no pointer to `ranks` or `process`. */
Sampling *sampling_start(Loop *loop, const Ranks *ranks, const RankProcess *process, int seconds,
                         SamplingDone *done, void *context);
/* There will be no callback. Accepts NULL. */
void sampling_cancel(Sampling *sampling);
