#include "common/index.h"

void index_grow(Index *index)
{
    Index old = *index;
    index->capacity = MAX(16, old.capacity * 2);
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
