/* A hash table from a pair of 64-bit words to a position in the caller's flat array, for hot
 * paths where GHashTable's indirect calls show. All zeros is the empty index. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define INDEX_NONE UINT32_MAX

typedef struct {
    uint64_t a, b;
    uint32_t position_plus_one; /* 0 marks a free slot */
} IndexSlot;

typedef struct {
    IndexSlot *slots;
    size_t count, capacity;
} Index;

/* Makes room for `count` keys in all. */
void index_reserve(Index *index, size_t count);
void index_clear(Index *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Index, index_clear)

static inline size_t index_hash(uint64_t a, uint64_t b)
{
    uint64_t hash = (a ^ b * 0xc2b2ae3d27d4eb4f) * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32;
}

/* For a key that will be looked up soon, in an index that may not fit in the cache. GCC drops
 * a call that only prefetches, so this and any such caller must be inlined. */
static inline __attribute__((always_inline)) void index_prefetch(const Index *index, uint64_t a,
                                                                 uint64_t b)
{
    if (index->count)
        __builtin_prefetch(&index->slots[index_hash(a, b) & (index->capacity - 1)]);
}

static inline IndexSlot *index_slot(const Index *index, uint64_t a, uint64_t b)
{
    for (size_t i = index_hash(a, b);; i++) {
        IndexSlot *slot = &index->slots[i & (index->capacity - 1)];
        if (!slot->position_plus_one || (slot->a == a && slot->b == b))
            return slot;
    }
}

/* The key's position, or INDEX_NONE. */
static inline uint32_t index_find(const Index *index, uint64_t a, uint64_t b)
{
    return index->count ? index_slot(index, a, b)->position_plus_one - 1 : INDEX_NONE;
}

/* The key's position. A new key is given `next`, which tells the caller to append its item. */
static inline uint32_t index_add(Index *index, uint64_t a, uint64_t b, size_t next)
{
    if (index->count >= index->capacity / 2)
        index_reserve(index, index->count + 1);
    IndexSlot *slot = index_slot(index, a, b);
    if (!slot->position_plus_one) {
        *slot = (IndexSlot){a, b, (uint32_t)next + 1};
        index->count++;
    }
    return slot->position_plus_one - 1;
}
