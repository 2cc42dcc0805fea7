/* A short sample of the pod, which keeps no trace: for `podprof monitor` and the Monitor RPC. */
#pragma once

#include "net/control/control.h"

/* A duration of 0 gives one second. */
Podprof__CaptureRequest monitor_request(int64_t duration_ms);

/* The step time, the slowest host and the hosts' load, as printable text for g_free(). */
char *monitor_describe(const Podprof__RunResult *result);
