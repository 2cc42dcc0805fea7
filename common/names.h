/* Interned byte strings: equal text gets the same small number. All zeros is the empty table. */
#pragma once

#include "common/arena.h"
#include "common/index.h"
#include "common/vec.h"

typedef struct {
    VEC(char *) texts; /* valid UTF-8 */
    Index positions;
} Names;

/* A new text is copied into `arena`. */
uint32_t names_intern(Names *names, Arena *arena, const void *text, size_t size);
void names_clear(Names *names);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Names, names_clear)
