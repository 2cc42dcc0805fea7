/* Building, reading and writing protobuf-c messages whose memory belongs to an arena. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdio.h>

#include "common/arena.h"
#include "common/error.h"

void *message_new(Arena *arena, const ProtobufCMessageDescriptor *type);
void *message_make_room(Arena *arena, void *items, size_t count, size_t item_size);

/* Podprof__Manifest *manifest = MESSAGE_NEW(arena, podprof__manifest); */
#define MESSAGE_NEW(arena, type) message_new(arena, &type##__descriptor)

/* Appends to a repeated field that only MESSAGE_APPEND has filled. */
#define MESSAGE_APPEND(arena, message, field, value)                                               \
    ((message)->field = message_make_room(arena, (message)->field, (message)->n_##field,           \
                                          sizeof *(message)->field),                               \
     (message)->field[(message)->n_##field++] = (value))

/* Appends a new message to a repeated field and yields it. */
#define MESSAGE_ADD(arena, message, field, type)                                                   \
    MESSAGE_APPEND(arena, message, field, MESSAGE_NEW(arena, type))

/* NULL if the bytes are malformed, or would take far more memory than real messages do.
 * protobuf-c recurses without a limit, so `type` must not contain itself. */
void *message_unpack(Arena *arena, const ProtobufCMessageDescriptor *type, const void *data,
                     size_t size);
ProtobufCBinaryData message_pack(Arena *arena, const void *message);
/* A deep copy. */
void *message_clone(Arena *arena, const void *message);
void message_write(FILE *stream, const void *message);
