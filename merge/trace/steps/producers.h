/* A table from a link's kind and id to a number. Threads number their links in sequence, so it
 * keeps neighbouring ids in one block, and most lookups stay in the block of the one before. */
#pragma once

#include "merge/trace/trace.h"

enum { PRODUCER_BLOCK_IDS = 16 };

typedef struct {
    uint32_t of[PRODUCER_BLOCK_IDS];
} ProducerBlock;

/* All zeros is the empty table. */
typedef struct {
    VEC(ProducerBlock) blocks;
    Index positions;
} Producers;

/* The block that one line's lookups were last in. Start it as PRODUCER_CURSOR_START. */
typedef struct {
    uint64_t first_id;
    uint32_t kind, position;
} ProducerCursor;

#define PRODUCER_CURSOR_START ((ProducerCursor){.kind = UINT32_MAX})

static inline uint64_t producer_block_id(const LinkEnd *end)
{
    return end->id - end->id % PRODUCER_BLOCK_IDS;
}

/* A long trace's table is far larger than the cache, so the lookups of later ends begin early. */
static inline __attribute__((always_inline)) void
producers_look_ahead(const Producers *table, const LinkEnds *ends, const LinkEnd *end)
{
    enum { AHEAD = 48 };
    if (ends->at + ends->count - end > AHEAD)
        index_prefetch(&table->positions, producer_block_id(&end[AHEAD]), end[AHEAD].kind);
}

static inline bool producer_cursor_moves(ProducerCursor *cursor, const LinkEnd *end)
{
    uint64_t first_id = producer_block_id(end);
    bool moves = first_id != cursor->first_id || end->kind != cursor->kind;
    cursor->first_id = first_id;
    cursor->kind = end->kind;
    return moves;
}

/* The key's number, which starts as 0. The pointer holds until the next call. */
static inline uint32_t *producers_add(Producers *table, ProducerCursor *cursor, const LinkEnd *end)
{
    if (producer_cursor_moves(cursor, end)) {
        cursor->position =
            index_add(&table->positions, cursor->first_id, end->kind, table->blocks.count);
        if (cursor->position == table->blocks.count)
            VEC_PUSH(&table->blocks, (ProducerBlock){0});
    }
    return &table->blocks.at[cursor->position].of[end->id % PRODUCER_BLOCK_IDS];
}

/* 0 for a key that was never added. */
static inline uint32_t producers_find(const Producers *table, ProducerCursor *cursor,
                                      const LinkEnd *end)
{
    if (producer_cursor_moves(cursor, end))
        cursor->position = index_find(&table->positions, cursor->first_id, end->kind);
    return cursor->position == INDEX_NONE
               ? 0
               : table->blocks.at[cursor->position].of[end->id % PRODUCER_BLOCK_IDS];
}

static inline void producers_clear(Producers *table)
{
    VEC_FREE(&table->blocks);
    index_clear(&table->positions);
}
