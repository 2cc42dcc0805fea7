#include "common/index.h"

#include "common/heap.h"

void index_reserve(Index *index, size_t count)
{
    Index old = *index;
    if (count <= old.capacity / 2)
        return;
    index->capacity = (size_t)2 << g_bit_storage(MAX(count, 8) - 1);
    index->slots = heap_array(index->capacity, sizeof(IndexSlot));
    memset(index->slots, 0, index->capacity * sizeof(IndexSlot));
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
