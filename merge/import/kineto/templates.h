/* A trace repeats a few thousand events, which differ only in their numbers. Once the JSON parser
 * has read one, its like are recognised by comparing the text between the numbers. */
#pragma once

#include "merge/import/kineto/fields.h"

/* A number in an event's text, and what it was read as. */
typedef struct {
    uint32_t start, end;
    uint8_t field, item;
} NumberSlot;

typedef struct Template Template;

/* All zeros is none. */
typedef struct {
    Index positions;          /* by the text before an event's first id */
    VEC(Template *) variants; /* a chain for each, the latest used first */
    size_t bytes;
} Templates;

/* `text` is one whole event, from after the comma before it to after the one that follows it, and
 * `fields` is what the parser made of it. */
void templates_add(Templates *templates, const uint8_t *text, size_t size, const NumberSlot *slots,
                   size_t slot_count, const Fields *fields);
/* If the text begins with the like of such an event, fills `fields` and returns its end. Else NULL.
 */
const uint8_t *templates_match(Templates *templates, const uint8_t *text, const uint8_t *end,
                               Fields *fields);
void templates_clear(Templates *templates);
