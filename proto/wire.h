/* A cursor over protobuf bytes that it borrows. It checks every bound and never allocates. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } WireType;

/* A field's number and type together: switching on it skips a known number of the wrong type. */
#define WIRE_TAG(number, type) ((number) << 3 | WIRE_##type)

typedef struct {
    const uint8_t *at, *end;
} Wire;

typedef struct {
    uint32_t tag;
    uint64_t value; /* a number's bits, or the length of `bytes` */
    Wire bytes;     /* set for WIRE_BYTES only */
} WireField;

static inline Wire wire_over(const void *data, size_t size)
{
    return (Wire){data, size ? (const uint8_t *)data + size : data};
}

static inline size_t wire_size(Wire wire)
{
    return wire.end - wire.at;
}

/* After wire_next() returns false: true at the end of the message, false at a malformed field. */
static inline bool wire_done(const Wire *wire)
{
    return wire->at == wire->end;
}

static inline __attribute__((always_inline)) bool wire_varint(Wire *wire, uint64_t *value)
{
    if (G_LIKELY(wire->at < wire->end && *wire->at < 0x80)) {
        *value = *wire->at++;
        return true;
    }
    uint64_t result = 0;
    for (int shift = 0; shift < 64 && wire->at < wire->end; shift += 7) {
        uint8_t byte = *wire->at++;
        result |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = result;
            return true;
        }
    }
    return false;
}

static inline uint64_t wire_word(const uint8_t *at)
{
    uint64_t bits;
    memcpy(&bits, at, sizeof bits);
    return GUINT64_FROM_LE(bits);
}

/* Closes the gaps between a varint's groups of 7 bits: in pairs, then fours, then eights. */
static inline uint64_t wire_squeeze(uint64_t bits)
{
    bits = (bits & 0x007f007f007f007f) | (bits & 0x7f007f007f007f00) >> 1;
    bits = (bits & 0x00003fff00003fff) | (bits & 0x3fff00003fff0000) >> 2;
    return (bits & 0x000000000fffffff) | (bits & 0x0fffffff00000000) >> 4;
}

/* wire_varint() without branches, for up to 8 bytes; 8 must be readable at `at`. Returns where it
 * ends. A longer one seems to end after 8 bytes, at a byte that has its top bit set. */
static inline const uint8_t *wire_short_varint(const uint8_t *at, uint64_t *value)
{
    uint64_t bits = wire_word(at), stops = (~bits & 0x8080808080808080) | UINT64_C(1) << 63;
    *value = wire_squeeze(bits & (stops ^ (stops - 1)));
    return at + __builtin_ctzll(stops) / 8 + 1;
}

/* A varint known to be of `size` bytes, from 1 to 10; 10 must be readable at `at`. */
static inline uint64_t wire_sized_varint(const uint8_t *at, unsigned size)
{
    if (size <= sizeof(uint64_t))
        return wire_squeeze(wire_word(at) & UINT64_MAX >> (64 - 8 * size));
    return wire_squeeze(wire_word(at)) | (uint64_t)(at[8] & 0x7f) << 56 |
           (uint64_t)(at[8] >> 7 & at[9]) << 63;
}

/* Reads one field. On false the cursor has not moved. */
static inline __attribute__((always_inline)) bool wire_next(Wire *wire, WireField *field)
{
    Wire rest = *wire;
    uint64_t tag;
    if (!wire_varint(&rest, &tag) || tag < 8 || tag > UINT32_MAX)
        return false;
    *field = (WireField){.tag = tag};
    WireType type = tag & 7;
    if (type == WIRE_VARINT) {
        if (!wire_varint(&rest, &field->value))
            return false;
    } else if (type == WIRE_BYTES) {
        if (!wire_varint(&rest, &field->value) || field->value > wire_size(rest))
            return false;
        field->bytes = (Wire){rest.at, rest.at + field->value};
        rest.at = field->bytes.end;
    } else if (type == WIRE_FIXED64 && wire_size(rest) >= sizeof(uint64_t)) {
        field->value = wire_word(rest.at);
        rest.at += sizeof(uint64_t);
    } else if (type == WIRE_FIXED32 && wire_size(rest) >= sizeof(uint32_t)) {
        uint32_t bits;
        memcpy(&bits, rest.at, sizeof bits);
        field->value = GUINT32_FROM_LE(bits);
        rest.at += sizeof bits;
    } else {
        return false;
    }
    *wire = rest;
    return true;
}

static inline double wire_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
