#include "common/arena.h"

#include <stdio.h>
#include <string.h>

enum { ALIGNMENT = 8, FIRST_BLOCK_BYTES = 4096, LARGEST_BLOCK_BYTES = 1 << 20 };

struct Arena {
    GPtrArray *blocks;
    char *next;
    size_t room, used;
};

Arena *arena_new(void)
{
    Arena *arena = g_new0(Arena, 1);
    arena->blocks = g_ptr_array_new_with_free_func(g_free);
    return arena;
}

void arena_free(Arena *arena)
{
    if (!arena)
        return;
    g_ptr_array_unref(arena->blocks);
    g_free(arena);
}

static char *add_block(Arena *arena, size_t count, size_t size)
{
    char *block = g_malloc0_n(count, size);
    g_ptr_array_add(arena->blocks, block);
    return block;
}

void *arena_alloc(Arena *arena, size_t count, size_t size)
{
    size_t bytes, block_bytes = CLAMP(arena->used / 4, FIRST_BLOCK_BYTES, LARGEST_BLOCK_BYTES);
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > block_bytes / 4) {
        arena->used += bytes;
        return add_block(arena, count, size);
    }
    bytes = (MAX(bytes, 1) + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    if (bytes > arena->room) {
        arena->next = add_block(arena, block_bytes, 1);
        arena->room = block_bytes;
    }
    void *memory = arena->next;
    arena->next += bytes;
    arena->room -= bytes;
    arena->used += bytes;
    return memory;
}

void *arena_copy(Arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size + 1, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(Arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_printf(Arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return arena_strdup(arena, text);
}
