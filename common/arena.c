#include "common/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum { FIRST_BLOCK_BYTES = 4096, LARGEST_BLOCK_BYTES = 1 << 20 };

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

void arena_adopt(Arena *arena, Arena *from)
{
    g_ptr_array_extend_and_steal(arena->blocks, from->blocks);
    *from = (Arena){g_ptr_array_new_with_free_func(g_free)};
}

static char *add_block(Arena *arena, size_t count, size_t size)
{
    char *block = g_malloc0_n(count, size);
    g_ptr_array_add(arena->blocks, block);
    return block;
}

void *arena_alloc_slowly(Arena *arena, size_t count, size_t size)
{
    size_t bytes, block_bytes = CLAMP(arena->used / 4, FIRST_BLOCK_BYTES, LARGEST_BLOCK_BYTES);
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > block_bytes / 4) {
        arena->used += bytes;
        return add_block(arena, count, size);
    }
    bytes = arena_rounded(MAX(bytes, 1));
    if (bytes > arena->room) {
        arena->room = arena_rounded(block_bytes);
        arena->next = add_block(arena, arena->room, 1);
    }
    return arena_take(arena, bytes);
}

static bool is_plain_ascii(const uint8_t *text, size_t size)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t tops = 0, word = ones;
    size_t i = 0;
    /* Taking 1 from a NUL sets its top bit too. */
    for (; i + sizeof word <= size; i += sizeof word) {
        memcpy(&word, text + i, sizeof word);
        tops |= word | (word - ones);
    }
    for (; i < size; i++)
        tops |= text[i] | (uint8_t)(text[i] - 1);
    return !(tops & ones << 7);
}

char *arena_valid_text(Arena *arena, const void *text, size_t size)
{
    if (is_plain_ascii(text, size))
        return arena_copy(arena, text, size);
    g_autofree char *valid = g_utf8_make_valid(text, size);
    return arena_strdup(arena, valid);
}

char *arena_join(Arena *arena, const char *first, const char *second, const char *third)
{
    char *joined = arena_alloc(arena, strlen(first) + strlen(second) + strlen(third) + 1, 1);
    stpcpy(stpcpy(stpcpy(joined, first), second), third);
    return joined;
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
