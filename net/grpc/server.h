/* A gRPC server on an event loop, for unary methods and for those that stream both ways.
 *
 * A stream is the handler's from its first callback until the handler finishes it or is told that
 * it was cancelled: exactly one of the two happens. What peers can make the server hold is bounded.
 */
#pragma once

#include <event2/event.h>

#include "net/grpc/grpc.h"

typedef struct GrpcServer GrpcServer;
typedef struct GrpcStream GrpcStream;

typedef struct {
    const char *path; /* "/package.Service/Method"; NULL ends a table */
    size_t max_message_size;
    /* One whole message, valid during the call. A unary method gets exactly one. */
    void (*message)(GrpcStream *stream, const uint8_t *data, size_t size, void *context);
    /* The client has sent its last message. Setting this makes the method a streaming one. */
    void (*half_closed)(GrpcStream *stream, void *context);
    /* The client gave up or broke a limit, or the server is being freed. May be NULL if `message`
     * always finishes the stream. */
    void (*cancelled)(GrpcStream *stream, void *context);
} GrpcMethod;

/* Takes over `listener`, from tcp_listen(). `methods` must outlive the server. */
GrpcServer *grpc_server_new(struct event_base *base, int listener, const GrpcMethod *methods,
                            void *context);
/* Not from a handler. Accepts NULL. */
void grpc_server_free(GrpcServer *server);

/* The handler's own pointer, NULL at first. */
void **grpc_stream_data(GrpcStream *stream);

/* Queues one message, emptying `body`. */
void grpc_stream_send(GrpcStream *stream, GrpcBody *body);

/* Ends the stream once what is queued has been sent. `message` may be NULL. */
void grpc_stream_finish(GrpcStream *stream, GrpcStatus status, const char *message);
