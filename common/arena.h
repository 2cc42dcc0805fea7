/* Memory that is freed all at once. Not thread-safe. */
#pragma once

#include <glib.h>
#include <string.h>

/* The members are private, and here only so that allocation is inlined. */
typedef struct {
    GPtrArray *blocks;
    char *next;
    size_t room, used;
} Arena;

Arena *arena_new(void);
void arena_free(Arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* What `from` has given out so far now lasts as long as `arena`. */
void arena_adopt(Arena *arena, Arena *from);

void *arena_alloc_slowly(Arena *arena, size_t count, size_t size) G_GNUC_MALLOC;

static inline size_t arena_rounded(size_t bytes)
{
    enum { ALIGNMENT = 8 };
    return (bytes + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
}

static inline void *arena_take(Arena *arena, size_t bytes)
{
    arena->next += bytes;
    arena->room -= bytes;
    arena->used += bytes;
    return arena->next - bytes;
}

/* Zeroed, aligned to 8 bytes, never NULL. */
static inline void *arena_alloc(Arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (G_UNLIKELY(__builtin_mul_overflow(count, size, &bytes) || bytes >= arena->room))
        return arena_alloc_slowly(arena, count, size);
    return arena_take(arena, arena_rounded(MAX(bytes, 1)));
}

#define arena_array(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* A copy of `size` bytes with a NUL after them. */
static inline void *arena_copy(Arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size + 1, 1);
    return size ? memcpy(copy, data, size) : copy;
}

/* The same, with NULs and bad UTF-8 replaced. */
char *arena_valid_text(Arena *arena, const void *text, size_t size);
char *arena_join(Arena *arena, const char *first, const char *second, const char *third);
char *arena_strdup(Arena *arena, const char *text);
char *arena_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);
