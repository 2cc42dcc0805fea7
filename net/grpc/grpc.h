/* What gRPC's two sides share: status codes, and the framing of messages within a stream. */
#pragma once

#include <event2/buffer.h>
#include <stdint.h>

#include "common/error.h"

typedef enum {
    GRPC_OK = 0,
    GRPC_CANCELLED = 1,
    GRPC_UNKNOWN = 2,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
} GrpcStatus;

enum {
    GRPC_PREFIX_SIZE = 5,              /* a compression flag and a big-endian length */
    GRPC_MAX_MESSAGE_SIZE = INT32_MAX, /* what stock peers accept at most */
};

/* Finds the messages in a stream's bytes, and buffers none of them. Start with only `limit` set. */
typedef struct {
    size_t limit; /* on the size of one message */
    uint8_t prefix[GRPC_PREFIX_SIZE];
    size_t prefix_size; /* 0 between messages */
    size_t remaining;
} GrpcDeframer;

/* The next part of a message; `last` marks its end. Anything but GRPC_OK stops the reading. */
typedef GrpcStatus GrpcPiece(const uint8_t *data, size_t size, bool last, void *context);

/* Yields GRPC_RESOURCE_EXHAUSTED past the limit and GRPC_UNIMPLEMENTED for a compressed message.
 * After a failure the deframer must not be used again. */
GrpcStatus grpc_deframe(GrpcDeframer *deframer, const uint8_t *data, size_t size, GrpcPiece *piece,
                        void *context);

/* Moves the serialized message in `body` to the end of `stream`, behind its prefix. */
void grpc_frame(struct evbuffer *stream, struct evbuffer *body);

/* A message is built in a GrpcBody, so that large fields need no copy. */
typedef struct evbuffer GrpcBody;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GrpcBody, evbuffer_free)

/* A body that holds a protobuf-c message, or nothing for NULL. */
GrpcBody *grpc_body_new(const void *message);
/* Appends a length-delimited field, keeping a reference to `bytes`. */
void grpc_body_add_bytes(GrpcBody *body, uint32_t field, GBytes *bytes);
/* Appends a length-delimited field by emptying `nested` into it. */
void grpc_body_add_body(GrpcBody *body, uint32_t field, GrpcBody *nested);
