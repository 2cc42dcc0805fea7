/* A line's events carry the same few sets of stats over and over, and only some values differ. A
 * layout is what they share: one comparison recognises it, and it says where the values lie. */
#pragma once

#include "merge/trace/stats.h"

enum {
    LAYOUT_MAX_BYTES = 128,
    LAYOUT_MAX_RANGES = 6,
    LAYOUTS_KEPT = 32,
    LAYOUT_SLOTS = 1024,
    /* How far matching and decoding may read from the start of the stats. */
    LAYOUT_REACH_BYTES = LAYOUT_MAX_BYTES + 16,
};

/* Compilers turn these into SSE2 or NEON, and into pairs of words elsewhere. */
typedef uint64_t Chunk __attribute__((vector_size(16)));

typedef struct {
    uint64_t fixed;    /* the value, if `size` is 0 */
    uint32_t at, size; /* of its varint, in the stats */
} LayoutValue;

typedef struct {
    size_t start, end;
} LayoutRange;

typedef struct {
    size_t size;      /* of the stats; 0 if no other event may take this layout */
    uint32_t present; /* a bit for each StatKey of `values` */
    uint8_t flags;    /* EventFlags */
    uint8_t range_count;
    LayoutValue values[STAT_LAST_INTEGER + 1];
    LayoutRange ranges[LAYOUT_MAX_RANGES]; /* the stats that say which op a GPU's kernel is */
    Chunk mask[LAYOUT_MAX_BYTES / sizeof(Chunk)], pattern[LAYOUT_MAX_BYTES / sizeof(Chunk)];
} Layout;

/* The layouts seen lately on one plane. Each thread needs its own. */
typedef struct {
    const Plane *plane;
    const uint8_t *limit; /* the end of the file */
    uint8_t slots[LAYOUT_SLOTS];
    unsigned taken;
    /* The first matches nothing, and serves events that are too long or unusual to remember. */
    Layout kept[LAYOUTS_KEPT + 1];
} Layouts;

void layouts_init(Layouts *layouts, const Trace *trace, const Plane *plane);
const Layout *layouts_learn(Layouts *layouts, Wire stats, uint8_t *slot);

static inline bool layout_matches(const Layout *layout, Wire stats)
{
    if (layout->size != wire_size(stats))
        return false;
    Chunk differences = {0};
    for (size_t i = 0; i * sizeof(Chunk) < layout->size; i += 2) {
        Chunk first, second;
        memcpy(&first, stats.at + i * sizeof(Chunk), sizeof first);
        memcpy(&second, stats.at + (i + 1) * sizeof(Chunk), sizeof second);
        differences |= ((first & layout->mask[i]) ^ layout->pattern[i]) |
                       ((second & layout->mask[i + 1]) ^ layout->pattern[i + 1]);
    }
    return !(differences[0] | differences[1]);
}

/* `stats` are an event's bytes from its first stat on. The result holds until the next call. */
static inline __attribute__((always_inline)) const Layout *layout_of(Layouts *layouts, Wire stats)
{
    enum { FIRST_ID_AT = 3 };
    if (G_UNLIKELY(wire_size(stats) - 1 >= LAYOUT_MAX_BYTES ||
                   layouts->limit - stats.at < LAYOUT_REACH_BYTES))
        return layouts_learn(layouts, stats, NULL);
    uint8_t *slot = &layouts->slots[(wire_size(stats) + stats.at[FIRST_ID_AT] * 73) % LAYOUT_SLOTS];
    const Layout *layout = &layouts->kept[*slot];
    return G_LIKELY(layout_matches(layout, stats)) ? layout : layouts_learn(layouts, stats, slot);
}

static inline bool layout_has(const Layout *layout, StatKey key)
{
    return layout->present >> key & 1;
}

/* Keys whose value seldom changes are part of the layout, and need no decoding. */
static inline bool layout_fixes(StatKey key)
{
    return key == STAT_ASYNC || key == STAT_CONSUMER_TYPE || key == STAT_PRODUCER_TYPE ||
           key == STAT_PROGRAM_ID;
}

/* For a key up to STAT_LAST_INTEGER; 0 if it is absent. */
static inline __attribute__((always_inline)) uint64_t layout_integer(const Layout *layout,
                                                                     Wire stats, StatKey key)
{
    const LayoutValue *value = &layout->values[key];
    if (layout_fixes(key) || G_UNLIKELY(!value->size))
        return value->fixed;
    return wire_sized_varint(stats.at + value->at, value->size);
}
