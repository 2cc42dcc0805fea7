#include "merge/hlo/fields.h"

bool fields_split(Wire message, Wire *parts, uint32_t count, const char *what, GError **error)
{
    const uint8_t *start = message.at;
    for (WireField field; wire_next(&message, &field); start = message.at) {
        uint32_t number = field.tag >> 3;
        if (number < count)
            parts[number] = (Wire){parts[number].at ?: start, message.at};
    }
    return wire_done(&message) || fail(error, "%s is cut short or damaged", what);
}

bool fields_check(Wire message, const char *what, GError **error)
{
    return fields_split(message, NULL, 0, what, error);
}

bool field_next(Wire *message, uint32_t number, Wire *value)
{
    for (WireField field; wire_next(message, &field);) {
        if (field.tag == WIRE_TAG(number, BYTES)) {
            *value = field.bytes;
            return true;
        }
    }
    return false;
}

size_t field_count(Wire message, uint32_t number)
{
    size_t count = 0;
    for (Wire value; field_next(&message, number, &value);)
        count++;
    return count;
}

bool field_present(Wire message, uint32_t number)
{
    for (WireField field; wire_next(&message, &field);)
        if (field.tag >> 3 == number)
            return true;
    return false;
}

int64_t field_int(Wire message, uint32_t number)
{
    for (WireField field; wire_next(&message, &field);)
        if (field.tag == WIRE_TAG(number, VARINT))
            return field.value;
    return 0;
}

Wire field_bytes(Wire message, uint32_t number)
{
    Wire value = wire_over("", 0);
    field_next(&message, number, &value);
    return value;
}

const char *field_text(Arena *arena, Wire message, uint32_t number)
{
    Wire value = field_bytes(message, number);
    return wire_size(value) ? arena_copy(arena, value.at, wire_size(value)) : "";
}

/* Counts the values, and stores them unless `values` is NULL. */
static size_t scan_ints(Wire message, uint32_t number, int64_t *values)
{
    size_t count = 0;
    for (WireField field; wire_next(&message, &field);) {
        if (field.tag >> 3 != number)
            continue;
        bool single = field.tag == WIRE_TAG(number, VARINT);
        for (; single || wire_varint(&field.bytes, &field.value); single = false, count++)
            if (values)
                values[count] = field.value;
    }
    return count;
}

Ints field_ints(Arena *arena, Wire message, uint32_t number)
{
    Ints ints = {.count = wire_done(&message) ? 0 : scan_ints(message, number, NULL)};
    if (ints.count) {
        ints.at = arena_array(arena, int64_t, ints.count);
        scan_ints(message, number, ints.at);
    }
    return ints;
}
