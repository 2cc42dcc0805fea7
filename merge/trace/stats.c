#include "merge/trace/stats.h"

G_STATIC_ASSERT(STAT_KEY_COUNT <= 64);

StatType stat_type_named(char *name)
{
#define STAT_ROW(key, text, flags) {text, key, flags, sizeof(text) - 1},
    static const StatType known[] = {KNOWN_STATS(STAT_ROW)};
#define STAT_INITIAL(key, text, flags) (text)[0],
    static const char initials[] = {KNOWN_STATS(STAT_INITIAL) '\0'};
    /* A GPU's plane has a stat type for every text that its events refer to. */
    for (const char *at = initials; name[0] && (at = strchr(at, name[0])); at++) {
        if (g_str_equal(known[at - initials].name, name))
            return known[at - initials];
    }
    return (StatType){name, STAT_OTHER, 0, strlen(name)};
}

char *text_from_wire(Arena *arena, Wire text)
{
    return arena_valid_text(arena, text.at, wire_size(text));
}

StatCursor type_stats(const Plane *plane, const EventType *type)
{
    return (StatCursor){plane, type->body, XMETADATA_STAT};
}

StatCursor plane_stats(const Plane *plane)
{
    return (StatCursor){plane, plane->body, XPLANE_STAT};
}

static inline Wire resolve_text(const Plane *plane, const XStat *stat)
{
    const StatType *target = stat->kind == XSTAT_REF ? plane_stat_type(plane, stat->bits) : NULL;
    return target ? wire_over(target->name, target->name_size) : stat->bytes;
}

/* Stops at the next stat of a known type, and leaves its value encoded. */
static inline __attribute__((always_inline)) const StatType *next_type(StatCursor *cursor,
                                                                       Wire *encoded)
{
    while (xspace_next_stat(&cursor->rest, cursor->tag, encoded)) {
        const StatType *type = plane_stat_type(cursor->plane, xspace_stat_id(*encoded));
        if (type)
            return type;
    }
    return NULL;
}

/* A malformed value reads as far as it is whole. */
static Stat decode(const Plane *plane, const StatType *type, Wire encoded)
{
    XStat raw;
    xspace_read_stat(encoded, &raw);
    return (Stat){type->name, type->key, raw.kind == XSTAT_REF ? XSTAT_STRING : raw.kind, raw.bits,
                  resolve_text(plane, &raw)};
}

bool stat_next(StatCursor *cursor, Stat *stat)
{
    Wire encoded;
    const StatType *type = next_type(cursor, &encoded);
    if (type)
        *stat = decode(cursor->plane, type, encoded);
    return type;
}

Stat stat_find(StatCursor cursor, const char *name)
{
    size_t size = strlen(name);
    Wire encoded;
    for (const StatType *type; (type = next_type(&cursor, &encoded));) {
        if (type->name_size == size && memcmp(type->name, name, size) == 0)
            return decode(cursor.plane, type, encoded);
    }
    return (Stat){.name = name};
}

uint64_t event_integer(const Trace *trace, const Plane *plane, const Event *event, StatKey key)
{
    StatCursor cursor = event_stats(trace, plane, event);
    Wire encoded;
    for (const StatType *type; (type = next_type(&cursor, &encoded));) {
        if (type->key == key)
            return xspace_stat_bits(encoded, trace->bytes.end);
    }
    return 0;
}

double stat_number(Stat stat)
{
    switch (stat.kind) {
    case XSTAT_DOUBLE:
        return wire_double(stat.bits);
    case XSTAT_INT:
        return (int64_t)stat.bits;
    case XSTAT_UINT:
        return stat.bits;
    default:
        return 0;
    }
}

static inline void read_known_stats(StatCursor cursor, KnownStats *stats)
{
    stats->present = 0;
    Wire encoded;
    for (const StatType *type; (type = next_type(&cursor, &encoded));) {
        XStat raw;
        if (type->key == STAT_OTHER || !xspace_read_stat(encoded, &raw))
            continue;
        stats->present |= (uint64_t)1 << type->key;
        stats->bits[type->key] = raw.bits;
        stats->text[type->key] = resolve_text(cursor.plane, &raw);
    }
}

void event_known_stats(const Trace *trace, const Plane *plane, const Event *event,
                       KnownStats *stats)
{
    read_known_stats(event_stats(trace, plane, event), stats);
}

void type_known_stats(const Plane *plane, const EventType *type, KnownStats *stats)
{
    read_known_stats(type_stats(plane, type), stats);
}
