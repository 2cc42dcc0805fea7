#include "worker/targets/grpc/profile_response.h"

#include "net/profiler/server.h"
#include "proto/wire.h"

/* Acts on the header if it is whole. */
static void try_header(ProfileResponseReader *reader)
{
    Wire header = wire_over(reader->header, reader->header_size), rest = header;
    WireField field;
    uint64_t tag, length;
    if (wire_varint(&rest, &tag) && (tag & 7) == WIRE_BYTES && wire_varint(&rest, &length)) {
        reader->remaining = length;
        reader->in_trace = tag == WIRE_TAG(PROFILE_RESPONSE_XSPACE, BYTES);
        reader->header_size = 0;
    } else if (wire_next(&header, &field)) {
        if (field.tag == WIRE_TAG(PROFILE_RESPONSE_EMPTY, VARINT))
            reader->empty_trace = field.value;
        reader->header_size = 0;
    }
}

bool profile_response_read(ProfileResponseReader *reader, const uint8_t *data, size_t size,
                           bool last)
{
    while (size) {
        size_t taken = reader->remaining ? MIN(size, reader->remaining) : 1;
        if (reader->remaining) {
            reader->remaining -= taken;
            if (reader->in_trace)
                reader->trace_size += fwrite(data, 1, taken, reader->trace);
        } else if (reader->header_size < sizeof reader->header) {
            reader->header[reader->header_size++] = *data;
            try_header(reader);
        } else {
            return false;
        }
        data += taken;
        size -= taken;
    }
    return !last || (!reader->remaining && !reader->header_size);
}
