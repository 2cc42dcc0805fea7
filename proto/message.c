#include "proto/message.h"

/* Unpacking may allocate this much, plus a multiple of the input. */
enum { UNPACK_BASE_BYTES = 1 << 20, UNPACK_EXPANSION = 128 };

void *message_new(Arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_alloc(arena, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

/* The capacity is implied: the count rounded up to a power of two. */
void *message_make_room(Arena *arena, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    void *larger = arena_alloc(arena, MAX(1, count * 2), item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

typedef struct {
    Arena *arena;
    size_t bytes_left;
} Budget;

static void *budget_alloc(void *context, size_t size)
{
    Budget *budget = context;
    if (size > budget->bytes_left)
        return NULL;
    budget->bytes_left -= size;
    return arena_alloc(budget->arena, size, 1);
}

static void budget_free(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *memory)
{
}

void *message_unpack(Arena *arena, const ProtobufCMessageDescriptor *type, const void *data,
                     size_t size)
{
    Budget budget = {arena, UNPACK_BASE_BYTES + size * UNPACK_EXPANSION};
    ProtobufCAllocator allocator = {budget_alloc, budget_free, &budget};
    return protobuf_c_message_unpack(type, &allocator, size, data);
}

ProtobufCBinaryData message_pack(Arena *arena, const void *message)
{
    uint8_t *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message), 1);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, data), data};
}

void *message_clone(Arena *arena, const void *message)
{
    g_autoptr(Arena) scratch = arena_new();
    ProtobufCBinaryData packed = message_pack(scratch, message);
    Budget unlimited = {arena, SIZE_MAX};
    return protobuf_c_message_unpack(((const ProtobufCMessage *)message)->descriptor,
                                     &(ProtobufCAllocator){budget_alloc, budget_free, &unlimited},
                                     packed.len, packed.data);
}

void message_write(FILE *stream, const void *message)
{
    g_autoptr(Arena) arena = arena_new();
    ProtobufCBinaryData packed = message_pack(arena, message);
    fwrite(packed.data, 1, packed.len, stream);
}
