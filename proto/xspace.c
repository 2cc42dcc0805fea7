#include "proto/xspace.h"

bool xspace_read_line(Wire wire, XLine *line)
{
    *line = (XLine){0};
    for (WireField field; wire_next(&wire, &field);) {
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
