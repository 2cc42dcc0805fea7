/* The worker's end of the debug protocol: it sends the listener's records until the collector has
 * stored them, and takes the collector's orders. Nothing that a job waits for depends on the
 * collector. */
#pragma once

#include "worker/core/worker.h"
#include "worker/services/debug/listener.h"

typedef struct DebugAgent DebugAgent;

/* Adds itself to the worker's services. `session` must differ from that of every earlier process.
 * Unless `listening`, it only tells those who ask that it is off. */
DebugAgent *debug_agent_new(Worker *worker, int64_t session, bool listening);
/* Call it after closing the listener's streams, and before freeing the worker. */
void debug_agent_free(DebugAgent *agent);

/* Advance the worker after using either of these. */
Listener *debug_agent_listener(DebugAgent *agent);
void debug_agent_count_skipped(DebugAgent *agent);
