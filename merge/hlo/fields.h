/* Picking fields out of protobuf bytes by number. Apart from fields_check(), these read as far as
 * the bytes are well formed and treat the rest as absent. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "proto/wire.h"

typedef struct {
    int64_t *at;
    size_t count;
} Ints;

/* Fails unless the bytes are whole fields. `what` names the message: "an instruction". */
bool fields_check(Wire message, const char *what, GError **error);

/* The same, and in the one pass narrows the message for each number below `count`: `parts[number]`
 * runs from that field's first occurrence to its last. They must start out empty. */
bool fields_split(Wire message, Wire *parts, uint32_t count, const char *what, GError **error);

/* Advances `message` to the next length-delimited field of that number. */
bool field_next(Wire *message, uint32_t number, Wire *value);
size_t field_count(Wire message, uint32_t number);

bool field_present(Wire message, uint32_t number);
/* Zero or empty if absent. */
int64_t field_int(Wire message, uint32_t number);
Wire field_bytes(Wire message, uint32_t number);
const char *field_text(Arena *arena, Wire message, uint32_t number);
/* A repeated integer, packed or not. */
Ints field_ints(Arena *arena, Wire message, uint32_t number);
