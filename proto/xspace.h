/* The zero-copy reader of XSpace messages (see xplane.proto), one level at a time. Results point
 * into the input. Each function returns false on malformed bytes, and skips unknown fields. */
#pragma once

#include "proto/wire.h"

enum {
    XSPACE_PLANE = WIRE_TAG(1, BYTES),
    XSPACE_ERROR = WIRE_TAG(2, BYTES),
    XSPACE_WARNING = WIRE_TAG(3, BYTES),
    XSPACE_HOSTNAME = WIRE_TAG(4, BYTES),

    XPLANE_ID = WIRE_TAG(1, VARINT),
    XPLANE_NAME = WIRE_TAG(2, BYTES),
    XPLANE_LINE = WIRE_TAG(3, BYTES),
    XPLANE_EVENT_METADATA = WIRE_TAG(4, BYTES),
    XPLANE_STAT_METADATA = WIRE_TAG(5, BYTES),

    XLINE_EVENT = WIRE_TAG(4, BYTES),

    /* Where each kind of message keeps its stats. */
    XPLANE_STAT = WIRE_TAG(6, BYTES),
    XEVENT_STAT = WIRE_TAG(4, BYTES),
    XMETADATA_STAT = WIRE_TAG(5, BYTES),
};

typedef enum {
    XSTAT_NONE = 0,
    XSTAT_DOUBLE = WIRE_TAG(2, FIXED64),
    XSTAT_UINT = WIRE_TAG(3, VARINT),
    XSTAT_INT = WIRE_TAG(4, VARINT),
    XSTAT_STRING = WIRE_TAG(5, BYTES),
    XSTAT_BYTES = WIRE_TAG(6, BYTES),
    XSTAT_REF = WIRE_TAG(7, VARINT),
} XStatKind;

typedef struct {
    uint64_t metadata_id;
    XStatKind kind;
    uint64_t bits; /* the number, or the id that XSTAT_REF refers to */
    Wire bytes;
} XStat;

typedef struct {
    int64_t id, timestamp_ns, display_id;
    Wire name, display_name;
    size_t event_count;
} XLine;

/* An entry of a plane's event or stat metadata table. */
typedef struct {
    uint64_t key;
    Wire name, display_name;
    Wire body;
} XMetadata;

typedef struct {
    uint64_t metadata_id;
    int64_t offset_ps, duration_ps;
    Wire stats;            /* the event's bytes from its first stat on; empty if it has none */
    const uint8_t *length; /* where the event's length is encoded; set by xspace_next_event() */
} XEvent;

bool xspace_read_line(Wire wire, XLine *line);
bool xspace_read_metadata(Wire entry, XMetadata *metadata);

static inline __attribute__((always_inline)) bool xspace_read_stat(Wire wire, XStat *stat)
{
    *stat = (XStat){0};
    if (G_LIKELY(wire_size(wire) > 2 && wire.at[0] == WIRE_TAG(1, VARINT) && wire.at[1] < 0x80)) {
        stat->metadata_id = wire.at[1];
        wire.at += 2;
    }
    for (WireField field; wire_next(&wire, &field);) {
        switch (field.tag) {
        case WIRE_TAG(1, VARINT):
            stat->metadata_id = field.value;
            break;
        case XSTAT_DOUBLE:
        case XSTAT_UINT:
        case XSTAT_INT:
        case XSTAT_STRING:
        case XSTAT_BYTES:
        case XSTAT_REF:
            *stat = (XStat){stat->metadata_id, field.tag, field.value, field.bytes};
            break;
        }
    }
    return wire_done(&wire);
}

static inline __attribute__((always_inline)) bool xspace_read_event(Wire wire, XEvent *event)
{
    *event = (XEvent){0};
    const uint8_t *field_start = wire.at;
    for (WireField field; wire_next(&wire, &field); field_start = wire.at) {
        switch (field.tag) {
        case WIRE_TAG(1, VARINT):
            event->metadata_id = field.value;
            break;
        case WIRE_TAG(2, VARINT):
            event->offset_ps = field.value;
            break;
        case WIRE_TAG(3, VARINT):
            event->duration_ps = field.value;
            break;
        case XEVENT_STAT:
            if (!event->stats.at)
                event->stats = (Wire){field_start, wire.end};
            break;
        }
    }
    return wire_done(&wire);
}

/* The functions below have a short way for the layout that every protobuf library writes, and take
 * the long way round for any other. */

/* Whether the cursor is at a field with this tag and under 128 bytes. */
static inline bool xspace_at_short_field(Wire wire, uint32_t tag)
{
    return wire_size(wire) >= 2 && wire.at[0] == tag && wire.at[1] < 0x80 &&
           wire.at[1] <= wire_size(wire) - 2;
}

/* Finds the next stat, without decoding it. False at the end, or at a malformed field. */
static inline __attribute__((always_inline)) bool xspace_next_stat(Wire *wire, uint32_t tag,
                                                                   Wire *stat)
{
    if (G_LIKELY(xspace_at_short_field(*wire, tag))) {
        *stat = (Wire){wire->at + 2, wire->at + 2 + wire->at[1]};
        wire->at = stat->end;
        return true;
    }
    for (WireField field; wire_next(wire, &field);) {
        *stat = field.bytes;
        if (field.tag == tag)
            return true;
    }
    return false;
}

uint64_t xspace_stat_id_slowly(Wire stat);

static inline uint64_t xspace_stat_id(Wire stat)
{
    if (G_LIKELY(wire_size(stat) > 2 && stat.at[0] == WIRE_TAG(1, VARINT))) {
        if (stat.at[1] < 0x80)
            return stat.at[1];
        if (stat.at[2] < 0x80)
            return (stat.at[1] & 0x7f) | stat.at[2] << 7;
    }
    return xspace_stat_id_slowly(stat);
}

uint64_t xspace_stat_bits_slowly(Wire stat);

/* XStat.bits alone. Bytes may be read up to `limit`, which lies at or after the stat's end. */
static inline uint64_t xspace_stat_bits(Wire stat, const uint8_t *limit)
{
    enum { LONGEST_HEAD = 4, LONGEST_VARINT = 10 };
    if (G_UNLIKELY(limit - stat.at < LONGEST_HEAD + LONGEST_VARINT ||
                   stat.at[0] != WIRE_TAG(1, VARINT)))
        return xspace_stat_bits_slowly(stat);
    /* Past an id of one or two bytes, and the value's tag. */
    const uint8_t *at = stat.at + 3 + (stat.at[1] >> 7);
    if (G_UNLIKELY(at[-2] >= 0x80 || (at[-1] != XSTAT_INT && at[-1] != XSTAT_UINT)))
        return xspace_stat_bits_slowly(stat);
    uint64_t bits;
    at = wire_short_varint(at, &bits);
    if (at[-1] >= 0x80) {
        bits |= (uint64_t)(at[0] & 0x7f) << 56 | (uint64_t)(at[0] >> 7 & at[1]) << 63;
        at += 1 + (at[0] >> 7);
    }
    return G_LIKELY(at == stat.end) ? bits : xspace_stat_bits_slowly(stat);
}

bool xspace_next_event_slowly(Wire *line, XEvent *event);

/* Reads the line's next event. False at the end, or if it is malformed. Its stats are unchecked. */
static inline __attribute__((always_inline)) bool xspace_next_event(Wire *line, XEvent *event)
{
    enum { LOOK_AHEAD_BYTES = 2 + 127 + 3 * 9 };
    const uint8_t *at = line->at;
    if (G_LIKELY(wire_size(*line) > LOOK_AHEAD_BYTES && at[0] == XLINE_EVENT && at[1] < 0x80 &&
                 at[2] == WIRE_TAG(1, VARINT))) {
        const uint8_t *length = at + 1, *end = at + 2 + at[1];
        uint64_t id, offset_ps = 0, duration_ps = 0;
        at = wire_short_varint(at + 3, &id);
        uint8_t overlong = at[-1];
        if (at < end && *at == WIRE_TAG(2, VARINT))
            at = wire_short_varint(at + 1, &offset_ps);
        overlong |= at[-1];
        if (at < end && *at == WIRE_TAG(3, VARINT))
            at = wire_short_varint(at + 1, &duration_ps);
        overlong |= at[-1];
        if (G_LIKELY(overlong < 0x80 && (at == end || (at < end && *at == XEVENT_STAT)))) {
            *event = (XEvent){id, offset_ps, duration_ps, {at, end}, length};
            line->at = end;
            return true;
        }
    }
    Wire rest = *line;
    XEvent read;
    bool found = xspace_next_event_slowly(&rest, &read);
    *line = rest;
    *event = read;
    return found;
}
