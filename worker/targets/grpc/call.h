/* One probe or capture of a ProfilerService, as targets.h describes them. */
#pragma once

#include "net/resolver.h"
#include "worker/targets/driver.h"

TargetCall *profiler_call_probe(Loop *loop, Resolver *server, int64_t timeout_ms, TargetDone *done,
                                void *context);
TargetCall *profiler_call_start(Loop *loop, Resolver *server, const TargetRequest *request,
                                TargetDone *done, void *context);
void profiler_call_stop(TargetCall *self);
void profiler_call_cancel(TargetCall *self);
