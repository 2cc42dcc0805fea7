/* One request to a rank's agent: a line out, and a line back. python/agent/podprof_agent/server.py
 * lists the requests. */
#pragma once

#include "net/loop.h"

typedef struct AgentCall AgentCall;

/* Called once, from the loop, with NULL if no answer came in time. It may end the call. */
typedef void AgentAnswered(const char *line, void *context);

/* The connection stays open until agent_call_end(). */
AgentCall *agent_call_start(Loop *loop, const char *socket_path, const char *request,
                            int64_t timeout_ns, AgentAnswered *answered, void *context);
/* Sends `last_words` unless they are NULL, and hangs up. Accepts a NULL call. */
void agent_call_end(AgentCall *call, const char *last_words);

/* A request that has no answer. */
void agent_tell(const char *socket_path, const char *request);
