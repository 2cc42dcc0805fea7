#include "proto/xspace.h"

static inline void skip_short_events(Wire *wire, XLine *line)
{
    Wire rest = *wire;
    size_t count = 0;
    for (; xspace_at_short_field(rest, XLINE_EVENT); count++) {
        enum { PREFETCH_BYTES = 1024 };
        __builtin_prefetch(rest.at + PREFETCH_BYTES);
        rest.at += 2 + rest.at[1];
    }
    *wire = rest;
    line->event_count += count;
}

bool xspace_read_line(Wire wire, XLine *line)
{
    *line = (XLine){0};
    for (WireField field; skip_short_events(&wire, line), wire_next(&wire, &field);) {
        switch (field.tag) {
        case XLINE_EVENT:
            line->event_count++;
            break;
        case WIRE_TAG(1, VARINT):
            line->id = field.value;
            break;
        case WIRE_TAG(2, BYTES):
            line->name = field.bytes;
            break;
        case WIRE_TAG(3, VARINT):
            line->timestamp_ns = field.value;
            break;
        case WIRE_TAG(10, VARINT):
            line->display_id = field.value;
            break;
        case WIRE_TAG(11, BYTES):
            line->display_name = field.bytes;
            break;
        }
    }
    return wire_done(&wire);
}

bool xspace_read_metadata(Wire entry, XMetadata *metadata)
{
    *metadata = (XMetadata){0};
    for (WireField field; wire_next(&entry, &field);) {
        if (field.tag == WIRE_TAG(1, VARINT))
            metadata->key = field.value;
        else if (field.tag == WIRE_TAG(2, BYTES))
            metadata->body = field.bytes;
    }
    Wire body = metadata->body;
    for (WireField field; wire_next(&body, &field);) {
        if (field.tag == WIRE_TAG(2, BYTES))
            metadata->name = field.bytes;
        else if (field.tag == WIRE_TAG(4, BYTES))
            metadata->display_name = field.bytes;
    }
    return wire_done(&entry) && wire_done(&body);
}

uint64_t xspace_stat_id_slowly(Wire stat)
{
    XStat read;
    return xspace_read_stat(stat, &read) ? read.metadata_id : UINT64_MAX;
}

uint64_t xspace_stat_bits_slowly(Wire stat)
{
    XStat read;
    return xspace_read_stat(stat, &read) ? read.bits : 0;
}

bool xspace_next_event_slowly(Wire *line, XEvent *event)
{
    *event = (XEvent){0};
    Wire before = *line;
    for (WireField field; wire_next(line, &field); before = *line) {
        if (field.tag != XLINE_EVENT)
            continue;
        uint64_t tag;
        bool whole = wire_varint(&before, &tag) && xspace_read_event(field.bytes, event);
        event->length = before.at;
        return whole;
    }
    return false;
}
