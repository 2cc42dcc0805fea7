/* The captures that have not started. Each waits for its hosts, has them probe their targets and
 * measure their clocks, and then becomes a run. */
#pragma once

#include "collector/core/runs.h"

typedef struct Captures Captures;

Captures *captures_new(Registry *registry, Runs *runs);
void captures_free(Captures *captures);

/* Takes a new request, or the repeat of one, which goes on to its run if it has one. */
void captures_take_request(Captures *captures, Requester requester, const CaptureRequest *request);
void captures_take_ready(Captures *captures, Host *host, const Podprof__Ready *ready);
void captures_advance(Captures *captures);
