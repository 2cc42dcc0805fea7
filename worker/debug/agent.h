/* The worker's part in debug events: it joins the listener to gRPC, and the backlog to the link.
 * Nothing that a job waits for depends on the collector. */
#pragma once

#include "worker/daemon.h"

typedef struct DebugAgent DebugAgent;

/* Takes over `port`, from tcp_listen(). With -1 it only tells those who ask that it is off. */
DebugAgent *debug_agent_new(Loop *loop, WorkerDaemon *daemon, int port);
/* Before the daemon, once the loop has ended. */
void debug_agent_free(DebugAgent *agent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebugAgent, debug_agent_free)

/* For when the daemon has failed. A job fails if its listener vanishes, so if one has connected,
 * this says `why` and serves on until SIGTERM or SIGINT. */
void debug_agent_linger(DebugAgent *agent, const char *why);
