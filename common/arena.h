/* Memory that is freed all at once. Not thread-safe. */
#pragma once

#include <glib.h>

typedef struct Arena Arena;

Arena *arena_new(void);
void arena_free(Arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* Zeroed, aligned to 8 bytes, never NULL. */
void *arena_alloc(Arena *arena, size_t count, size_t size) G_GNUC_MALLOC;
#define arena_array(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* A copy of `size` bytes with a NUL after them. */
void *arena_copy(Arena *arena, const void *data, size_t size);
char *arena_strdup(Arena *arena, const char *text);
char *arena_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);
