#include "common/index.h"

void index_reserve(Index *index, size_t count)
{
    Index old = *index;
    if (count <= old.capacity / 2)
        return;
    index->capacity = (size_t)2 << g_bit_storage(MAX(count, 8) - 1);
    index->slots = g_new0(IndexSlot, index->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].position_plus_one)
            *index_slot(index, old.slots[i].a, old.slots[i].b) = old.slots[i];
    }
    g_free(old.slots);
}

void index_clear(Index *index)
{
    g_free(index->slots);
    *index = (Index){0};
}
