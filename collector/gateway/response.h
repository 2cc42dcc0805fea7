/* A finished run as a ProfileResponse: its traces, verdict and report, the tools that were asked
 * for, and podprof.txt, which says where the run is and names whatever is missing. */
#pragma once

#include "net/grpc/grpc.h"
#include "net/loop.h"
#include "proto/podprof/control.pb-c.h"
#include "proto/upstream/profiler_service.pb-c.h"

typedef struct GatewayResponse GatewayResponse;
typedef void GatewayResponseDone(GrpcBody *body, void *context);

typedef struct {
    int64_t time_ns; /* for all of them together */
    int64_t memory_bytes;
} ToolLimits;

/* Runs the tools, then calls `done` from the loop and frees itself. Fails if the
 * run has no trace, and with G_FILE_ERROR_NOSPC if its traces do not fit in one gRPC message. */
GatewayResponse *gateway_response_start(Loop *loop, const Podprof__RunResult *result,
                                        const Xprof__ProfileRequest *request, ToolLimits limits,
                                        GatewayResponseDone *done, void *context, GError **error);

/* Frees it, with no callback. */
void gateway_response_cancel(GatewayResponse *response);
