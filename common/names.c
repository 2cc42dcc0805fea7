#include "common/names.h"

#include <xxhash.h>

/* A hash of 128 bits stands for the text itself. */
uint32_t names_intern(Names *names, Arena *arena, const void *text, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(text, size);
    uint32_t position = index_add(&names->positions, hash.low64, hash.high64, names->texts.count);
    if (position == names->texts.count)
        VEC_PUSH(&names->texts, arena_valid_text(arena, text, size));
    return position;
}

void names_clear(Names *names)
{
    VEC_FREE(&names->texts);
    index_clear(&names->positions);
}
