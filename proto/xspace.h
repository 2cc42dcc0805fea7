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
    Wire stats; /* the event's bytes from its first stat on; empty if it has none */
} XEvent;

bool xspace_read_line(Wire wire, XLine *line);
bool xspace_read_metadata(Wire entry, XMetadata *metadata);

static inline __attribute__((always_inline)) bool xspace_read_stat(Wire wire, XStat *stat)
{
    *stat = (XStat){0};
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
