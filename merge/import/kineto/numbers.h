/* From the text of a JSON number to a field's value. */
#pragma once

#include "merge/import/kineto/fields.h"

static inline bool is_digit(char c)
{
    return (uint8_t)(c - '0') < 10;
}

/* The number times 1000 if `in_thousandths`. A double is too short for Unix nanoseconds. */
static inline int64_t scaled_number(const char *text, size_t size, bool in_thousandths)
{
    const char *at = text + (*text == '-'), *end = text + size;
    uint64_t value = 0;
    int decimals = in_thousandths ? 3 : 0;
    for (; at < end && is_digit(*at); at++)
        value = value * 10 + (*at - '0');
    for (at += at < end && *at == '.'; at < end && is_digit(*at); at++) {
        if (decimals-- > 0)
            value = value * 10 + (*at - '0');
    }
    if (G_UNLIKELY(at < end)) {
        g_autofree char *number = g_strndup(text, size);
        double real = g_ascii_strtod(number, NULL) * (in_thousandths ? 1e3 : 1);
        return (int64_t)CLAMP(real, -9e18, 9e18);
    }
    for (; decimals > 0; decimals--)
        value *= 10;
    return (int64_t)(*text == '-' ? -value : value);
}

/* `item` counts the numbers that the field has had before. A text takes none. */
static inline void fields_take_number(Fields *fields, Field field, unsigned item, const char *text,
                                      size_t size)
{
    Reading reading = field_table[field].reading;
    if (reading < AS_INTEGER)
        return;
    int64_t value = scaled_number(text, size, reading == AS_TIME);
    if (reading == AS_EXTENT && item < 3)
        fields->extents[field == FIELD_BLOCK][item] = value;
    if (reading != AS_EXTENT || item == 2)
        fields_set(fields, field,
                   reading == AS_PRODUCT && item ? fields->values[field] * value : value);
}
