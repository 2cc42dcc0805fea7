/* An Any that holds its message unserialized. It packs to an Any's bytes, and prints as one. */
#pragma once

#include "proto/message.h"
#include "proto/upstream/packed.pb-c.h"

/* Borrows `message`, whose type must have the same name upstream. */
static inline Xprof__Packed *packed_new(Arena *arena, void *message)
{
    Xprof__Packed *packed = MESSAGE_NEW(arena, xprof__packed);
    packed->type_url = arena_printf(arena, "type.googleapis.com/tensorflow.profiler.%s",
                                    ((ProtobufCMessage *)message)->descriptor->short_name);
    packed->value = message;
    return packed;
}
