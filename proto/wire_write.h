/* Appends protobuf fields to a GString, for output too large to build as protobuf-c messages. */
#pragma once

#include "proto/wire.h"

static inline size_t wire_varint_size(uint64_t value)
{
    return (63 - __builtin_clzll(value | 1)) / 7 + 1;
}

static inline void wire_put_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static inline void wire_put_number(GString *out, uint32_t number, uint64_t value)
{
    wire_put_varint(out, WIRE_TAG(number, VARINT));
    wire_put_varint(out, value);
}

/* Opens a field whose `size` bytes the caller appends. */
static inline void wire_put_length(GString *out, uint32_t number, size_t size)
{
    wire_put_varint(out, WIRE_TAG(number, BYTES));
    wire_put_varint(out, size);
}

static inline void wire_put_bytes(GString *out, uint32_t number, const void *data, size_t size)
{
    wire_put_length(out, number, size);
    g_string_append_len(out, data, size);
}
