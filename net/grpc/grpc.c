#include "net/grpc/grpc.h"

#include <protobuf-c/protobuf-c.h>

static GrpcStatus read_prefix(GrpcDeframer *deframer)
{
    uint32_t size;
    memcpy(&size, deframer->prefix + 1, sizeof size);
    deframer->remaining = GUINT32_FROM_BE(size);
    if (deframer->prefix[0])
        return GRPC_UNIMPLEMENTED;
    return deframer->remaining > deframer->limit ? GRPC_RESOURCE_EXHAUSTED : GRPC_OK;
}

GrpcStatus grpc_deframe(GrpcDeframer *deframer, const uint8_t *data, size_t size, GrpcPiece *piece,
                        void *context)
{
    GrpcStatus status = GRPC_OK;
    while (size && status == GRPC_OK) {
        if (deframer->prefix_size < GRPC_PREFIX_SIZE) {
            deframer->prefix[deframer->prefix_size++] = *data++;
            size--;
            if (deframer->prefix_size < GRPC_PREFIX_SIZE)
                continue;
            status = read_prefix(deframer);
            if (status != GRPC_OK || deframer->remaining)
                continue;
        }
        size_t taken = MIN(size, deframer->remaining);
        deframer->remaining -= taken;
        if (!deframer->remaining)
            deframer->prefix_size = 0;
        status = piece(data, taken, !deframer->remaining, context);
        data += taken;
        size -= taken;
    }
    return status;
}

void grpc_frame(struct evbuffer *stream, struct evbuffer *body)
{
    uint8_t prefix[GRPC_PREFIX_SIZE] = {0};
    uint32_t size = GUINT32_TO_BE(evbuffer_get_length(body));
    memcpy(prefix + 1, &size, sizeof size);
    evbuffer_add(stream, prefix, sizeof prefix);
    evbuffer_add_buffer(stream, body);
}

GrpcBody *grpc_body_new(const void *message)
{
    GrpcBody *body = evbuffer_new();
    size_t size = message ? protobuf_c_message_get_packed_size(message) : 0;
    if (size) {
        g_autofree uint8_t *packed = g_malloc(size);
        evbuffer_add(body, packed, protobuf_c_message_pack(message, packed));
    }
    return body;
}

static void add_varint(GrpcBody *body, uint64_t value)
{
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        evbuffer_add(body, &byte, 1);
    } while (value >>= 7);
}

static void add_field_header(GrpcBody *body, uint32_t field, size_t size)
{
    add_varint(body, field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    add_varint(body, size);
}

static void release_bytes(G_GNUC_UNUSED const void *data, G_GNUC_UNUSED size_t size, void *bytes)
{
    g_bytes_unref(bytes);
}

void grpc_body_add_bytes(GrpcBody *body, uint32_t field, GBytes *bytes)
{
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    add_field_header(body, field, size);
    if (size)
        evbuffer_add_reference(body, data, size, release_bytes, g_bytes_ref(bytes));
}

void grpc_body_add_body(GrpcBody *body, uint32_t field, GrpcBody *nested)
{
    add_field_header(body, field, evbuffer_get_length(nested));
    evbuffer_add_buffer(body, nested);
}
