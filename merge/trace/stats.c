#include "merge/trace/stats.h"

G_STATIC_ASSERT(STAT_KEY_COUNT <= 64);

StatType stat_type_named(char *name)
{
#define STAT_ROW(key, text, flags) {text, key, flags},
    static const StatType known[] = {KNOWN_STATS(STAT_ROW)};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (known[i].name[0] == name[0] && g_str_equal(known[i].name, name))
            return known[i];
    }
    return (StatType){name, STAT_OTHER, 0};
}

char *text_from_wire(Arena *arena, Wire text)
{
    if (wire_done(&text) || g_utf8_validate_len((const char *)text.at, wire_size(text), NULL))
        return arena_copy(arena, text.at, wire_size(text));
    g_autofree char *valid = g_utf8_make_valid((const char *)text.at, wire_size(text));
    return arena_strdup(arena, valid);
}

StatCursor event_stats(const Trace *trace, const Plane *plane, const Event *event)
{
    /* Loading checked this length. */
    Wire body = {trace->bytes.at + event->offset, trace->bytes.end};
    uint64_t size = 0;
    wire_varint(&body, &size);
    return (StatCursor){plane, {body.at, body.at + size}, XEVENT_STAT};
}

StatCursor type_stats(const Plane *plane, const EventType *type)
{
    return (StatCursor){plane, type->body, XMETADATA_STAT};
}

StatCursor plane_stats(const Plane *plane)
{
    return (StatCursor){plane, plane->body, XPLANE_STAT};
}

static inline const StatType *find_stat_type(const Plane *plane, uint64_t id)
{
    uint32_t position = id_table_find(&plane->stat_ids, id);
    return position == INDEX_NONE ? NULL : &plane->stat_types.at[position];
}

static inline __attribute__((always_inline)) const StatType *next_raw(StatCursor *cursor,
                                                                      XStat *stat)
{
    for (WireField field; wire_next(&cursor->rest, &field);) {
        if (field.tag != cursor->tag || !xspace_read_stat(field.bytes, stat))
            continue;
        const StatType *type = find_stat_type(cursor->plane, stat->metadata_id);
        if (type)
            return type;
    }
    return NULL;
}

static inline Wire resolve_text(const Plane *plane, const XStat *stat)
{
    const StatType *target = stat->kind == XSTAT_REF ? find_stat_type(plane, stat->bits) : NULL;
    return target ? wire_over(target->name, strlen(target->name)) : stat->bytes;
}

bool stat_next(StatCursor *cursor, Stat *stat)
{
    XStat raw;
    const StatType *type = next_raw(cursor, &raw);
    if (type) {
        *stat = (Stat){type->name, type->key, raw.kind == XSTAT_REF ? XSTAT_STRING : raw.kind,
                       raw.bits, resolve_text(cursor->plane, &raw)};
    }
    return type;
}

Stat stat_find(StatCursor cursor, const char *name)
{
    for (Stat stat; stat_next(&cursor, &stat);) {
        if (g_str_equal(stat.name, name))
            return stat;
    }
    return (Stat){.name = name};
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

void event_known_stats(const Trace *trace, const Plane *plane, const Event *event,
                       KnownStats *stats)
{
    StatCursor cursor = event_stats(trace, plane, event);
    stats->present = 0;
    XStat raw;
    for (const StatType *type; (type = next_raw(&cursor, &raw));) {
        if (type->key == STAT_OTHER)
            continue;
        stats->present |= (uint64_t)1 << type->key;
        stats->bits[type->key] = raw.bits;
        stats->text[type->key] = resolve_text(plane, &raw);
    }
}
