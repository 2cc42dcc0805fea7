/* One unary gRPC call, on a connection of its own. It sends no keep-alive pings, because gRPC
 * servers close the connection of a client that pings often. */
#pragma once

#include <event2/event.h>

#include "net/grpc/grpc.h"
#include "net/resolver.h"

typedef enum {
    GRPC_CALL_ANSWERED,    /* see the status */
    GRPC_CALL_UNREACHABLE, /* no connection was made */
    GRPC_CALL_BROKEN,      /* the connection or the stream ended without an answer */
    GRPC_CALL_TIMED_OUT,   /* after connecting */
    GRPC_CALL_NOT_GRPC,    /* the peer broke the protocol, or speaks another */
    GRPC_CALL_ABORTED,     /* by the `response` callback */
} GrpcCallEnd;

typedef struct {
    GrpcCallEnd end;
    GrpcStatus status;
    const char *message; /* the server's text or the system's, unchecked; never NULL */
} GrpcResult;

typedef struct {
    Resolver *server;    /* must outlive the call */
    const char *path;    /* "/package.Service/Method" */
    const void *request; /* a protobuf-c message, or NULL for an empty one */
    int64_t timeout_ms;  /* for all of the call, however data arrives; 0 waits for ever */
    bool refresh_name;   /* as in resolver_look_up() */
    /* Gets the response as it arrives, and must not cancel the call. May be NULL. */
    GrpcPiece *response;
    /* Called once, from the loop. The call is gone by then. */
    void (*done)(const GrpcResult *result, void *context);
    void *context;
} GrpcCallSpec;

typedef struct GrpcCall GrpcCall;

GrpcCall *grpc_call_start(struct event_base *base, const GrpcCallSpec *spec);

/* Drops the connection, which cancels the call on the server. No callback. Accepts NULL. */
void grpc_call_cancel(GrpcCall *call);
