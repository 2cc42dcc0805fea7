/* Field numbers are those of proto/upstream/xplane.proto. */
#include "merge/import/xspace_join.h"

#include "common/index.h"
#include "common/vec.h"
#include "proto/wire_write.h"

enum { SPACE_PLANES = 1 };
enum { PLANE_ID = 1, PLANE_NAME, PLANE_LINES, PLANE_EVENT_NAMES, PLANE_STAT_NAMES, PLANE_STATS };
enum { LINE_ID = 1, LINE_TIMESTAMP = 3, LINE_EVENTS = 4, LINE_DURATION = 9 };
enum { EVENT_NAME = 1, EVENT_OFFSET = 2, EVENT_STATS = 4 };
enum { STAT_NAME = 1, STAT_REFERENCE = 7 };
enum { METADATA_ID = 1, METADATA_STATS = 5, METADATA_CHILDREN = 6 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };

/* A plane's event or stat metadata. Entries that differ only in id are one entry. */
typedef struct {
    GHashTable *ids; /* content to joined id */
    Index parts;     /* a part's id to a position in `joined`; a later part may redefine it */
    VEC(uint64_t) joined;
} Names;

typedef struct {
    uint64_t timestamp_ns;
    GString *bytes;
} Line;

typedef struct {
    GString *bytes; /* all but the lines */
    Names events, stats;
    Index line_ids, plane_stats;
    VEC(Line) lines;
} Plane;

struct XSpaceJoin {
    GPtrArray *planes;
    GHashTable *plane_by_name, *texts; /* texts: the host names, errors and warnings so far */
    GString *rest, *item, *stat;       /* the last two are scratch space */
};

static GHashTable *bytes_table_new(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

static void names_clear(Names *names)
{
    g_hash_table_unref(names->ids);
    index_clear(&names->parts);
    VEC_FREE(&names->joined);
}

static void plane_free(void *item)
{
    Plane *plane = item;
    VEC_EACH(line, &plane->lines) {
        if (line->bytes)
            g_string_free(line->bytes, true);
    }
    VEC_FREE(&plane->lines);
    names_clear(&plane->events);
    names_clear(&plane->stats);
    index_clear(&plane->line_ids);
    index_clear(&plane->plane_stats);
    g_string_free(plane->bytes, true);
    g_free(plane);
}

XSpaceJoin *xspace_join_new(void)
{
    XSpaceJoin join = {g_ptr_array_new_with_free_func(plane_free),
                       bytes_table_new(),
                       bytes_table_new(),
                       g_string_new(""),
                       g_string_new(""),
                       g_string_new("")};
    return g_memdup2(&join, sizeof join);
}

void xspace_join_free(XSpaceJoin *join)
{
    g_ptr_array_unref(join->planes);
    g_hash_table_unref(join->plane_by_name);
    g_hash_table_unref(join->texts);
    g_string_free(join->rest, true);
    g_string_free(join->item, true);
    g_string_free(join->stat, true);
    g_free(join);
}

/* The last field with this tag, or zeros. */
static WireField find_field(Wire message, uint32_t tag)
{
    WireField found = {0};
    for (WireField field; wire_next(&message, &field);)
        if (field.tag == tag)
            found = field;
    return found;
}

/* Like wire_next(), and `whole` spans the field with its tag. */
static bool next_field(Wire *message, WireField *field, Wire *whole)
{
    whole->at = message->at;
    bool found = wire_next(message, field);
    whole->end = message->at;
    return found;
}

static void append(GString *out, Wire bytes)
{
    g_string_append_len(out, (const char *)bytes.at, wire_size(bytes));
}

/* 0, which names nothing, for an id that no part has defined. */
static uint64_t joined_id(const Names *names, uint64_t id)
{
    uint32_t position = index_find(&names->parts, id, 0);
    return position == INDEX_NONE ? 0 : names->joined.at[position];
}

static bool put_stat(XSpaceJoin *join, const Plane *plane, GString *out, WireField stat)
{
    GString *copy = g_string_truncate(join->stat, 0);
    wire_put_number(
        copy, STAT_NAME,
        joined_id(&plane->stats, find_field(stat.bytes, WIRE_TAG(STAT_NAME, VARINT)).value));
    Wire whole;
    for (WireField field; next_field(&stat.bytes, &field, &whole);) {
        if (field.tag == WIRE_TAG(STAT_REFERENCE, VARINT))
            wire_put_number(copy, STAT_REFERENCE, joined_id(&plane->stats, field.value));
        else if (field.tag != WIRE_TAG(STAT_NAME, VARINT))
            append(copy, whole);
    }
    wire_put_bytes(out, stat.tag >> 3, copy->str, copy->len);
    return wire_done(&stat.bytes);
}

/* Children are left out: no analysis reads them. */
static bool add_name(XSpaceJoin *join, Plane *plane, Names *names, WireField entry)
{
    Wire value = find_field(entry.bytes, WIRE_TAG(ENTRY_VALUE, BYTES)).bytes, whole;
    GString *content = g_string_truncate(join->item, 0);
    for (WireField field; next_field(&value, &field, &whole);) {
        if (field.tag == WIRE_TAG(METADATA_STATS, BYTES)) {
            if (!put_stat(join, plane, content, field))
                return false;
        } else if (field.tag >> 3 != METADATA_ID && field.tag >> 3 != METADATA_CHILDREN) {
            append(content, whole);
        }
    }
    g_autoptr(GBytes) key = g_bytes_new(content->str, content->len);
    size_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(names->ids, key));
    if (!id) {
        id = g_hash_table_size(names->ids) + 1;
        g_hash_table_insert(names->ids, g_steal_pointer(&key), GSIZE_TO_POINTER(id));
        wire_put_number(content, METADATA_ID, id);
        GString *joined = g_string_truncate(join->stat, 0);
        wire_put_number(joined, ENTRY_KEY, id);
        wire_put_bytes(joined, ENTRY_VALUE, content->str, content->len);
        wire_put_bytes(plane->bytes, entry.tag >> 3, joined->str, joined->len);
    }
    uint64_t part_id = find_field(entry.bytes, WIRE_TAG(ENTRY_KEY, VARINT)).value;
    uint32_t position = index_add(&names->parts, part_id, 0, names->joined.count);
    if (position == names->joined.count)
        VEC_PUSH(&names->joined, 0);
    names->joined.at[position] = id;
    return wire_done(&value);
}

static bool put_event(XSpaceJoin *join, const Plane *plane, GString *out, Wire event,
                      uint64_t shift_ps)
{
    GString *copy = g_string_truncate(join->item, 0);
    uint64_t name = 0;
    Wire whole;
    for (WireField field; next_field(&event, &field, &whole);) {
        if (field.tag == WIRE_TAG(EVENT_NAME, VARINT))
            name = field.value;
        else if (field.tag == WIRE_TAG(EVENT_OFFSET, VARINT))
            wire_put_number(copy, EVENT_OFFSET, field.value + shift_ps);
        else if (field.tag != WIRE_TAG(EVENT_STATS, BYTES))
            append(copy, whole);
        else if (!put_stat(join, plane, copy, field))
            return false;
    }
    wire_put_number(copy, EVENT_NAME, joined_id(&plane->events, name));
    wire_put_bytes(out, LINE_EVENTS, copy->str, copy->len);
    return wire_done(&event);
}

static bool add_line(XSpaceJoin *join, Plane *plane, Wire part)
{
    uint64_t id = find_field(part, WIRE_TAG(LINE_ID, VARINT)).value;
    uint64_t timestamp_ns = find_field(part, WIRE_TAG(LINE_TIMESTAMP, VARINT)).value;
    uint32_t position = index_add(&plane->line_ids, id, 0, plane->lines.count);
    bool is_new = position == plane->lines.count;
    if (is_new)
        VEC_PUSH(&plane->lines, (Line){timestamp_ns, g_string_new("")});
    Line *line = &plane->lines.at[position];
    uint64_t shift_ps = (timestamp_ns - line->timestamp_ns) * 1000;
    Wire whole;
    for (WireField field; next_field(&part, &field, &whole);) {
        if (field.tag == WIRE_TAG(LINE_EVENTS, BYTES)) {
            if (!put_event(join, plane, line->bytes, field.bytes, shift_ps))
                return false;
        } else if (is_new && field.tag >> 3 != LINE_DURATION) {
            append(line->bytes, whole);
        }
    }
    return wire_done(&part);
}

/* The first part to give a stat decides its value. */
static bool add_plane_stat(XSpaceJoin *join, Plane *plane, WireField stat)
{
    uint64_t id =
        joined_id(&plane->stats, find_field(stat.bytes, WIRE_TAG(STAT_NAME, VARINT)).value);
    size_t known = plane->plane_stats.count;
    return index_add(&plane->plane_stats, id, 0, known) != known ||
           put_stat(join, plane, plane->bytes, stat);
}

static Plane *plane_for(XSpaceJoin *join, Wire part)
{
    Wire name = find_field(part, WIRE_TAG(PLANE_NAME, BYTES)).bytes;
    g_autoptr(GBytes) key = g_bytes_new(name.at, wire_size(name));
    Plane *plane = g_hash_table_lookup(join->plane_by_name, key);
    if (plane)
        return plane;
    plane = g_new(Plane, 1);
    *plane = (Plane){g_string_new(""), {bytes_table_new()}, {bytes_table_new()}};
    wire_put_number(plane->bytes, PLANE_ID, find_field(part, WIRE_TAG(PLANE_ID, VARINT)).value);
    wire_put_bytes(plane->bytes, PLANE_NAME, wire_size(name) ? (const char *)name.at : "",
                   wire_size(name));
    g_hash_table_insert(join->plane_by_name, g_steal_pointer(&key), plane);
    g_ptr_array_add(join->planes, plane);
    return plane;
}

static bool add_plane(XSpaceJoin *join, Wire part)
{
    Plane *plane = plane_for(join, part);
    bool ok = true;
    WireField field;
    /* Each pass uses the names that the earlier ones defined. */
    for (Wire rest = part; ok && wire_next(&rest, &field);)
        if (field.tag == WIRE_TAG(PLANE_STAT_NAMES, BYTES))
            ok = add_name(join, plane, &plane->stats, field);
    for (Wire rest = part; ok && wire_next(&rest, &field);)
        if (field.tag == WIRE_TAG(PLANE_EVENT_NAMES, BYTES))
            ok = add_name(join, plane, &plane->events, field);
    while (ok && wire_next(&part, &field)) {
        if (field.tag == WIRE_TAG(PLANE_LINES, BYTES))
            ok = add_line(join, plane, field.bytes);
        else if (field.tag == WIRE_TAG(PLANE_STATS, BYTES))
            ok = add_plane_stat(join, plane, field);
    }
    return ok && wire_done(&part);
}

bool xspace_join_add(XSpaceJoin *join, Wire space)
{
    Wire whole;
    for (WireField field; next_field(&space, &field, &whole);) {
        if (field.tag == WIRE_TAG(SPACE_PLANES, BYTES)) {
            if (!add_plane(join, field.bytes))
                return false;
        } else if (g_hash_table_add(join->texts, g_bytes_new(whole.at, wire_size(whole)))) {
            append(join->rest, whole);
        }
    }
    return wire_done(&space);
}

GBytes *xspace_join_finish(XSpaceJoin *join)
{
    GString *out = g_string_new("");
    for (size_t i = 0; i < join->planes->len; i++) {
        Plane *plane = join->planes->pdata[i];
        size_t size = plane->bytes->len;
        VEC_EACH(line, &plane->lines) {
            size += 1 + wire_varint_size(line->bytes->len) + line->bytes->len;
        }
        wire_put_length(out, SPACE_PLANES, size);
        g_string_append_len(out, plane->bytes->str, plane->bytes->len);
        /* Freeing each line as it is copied keeps the peak near one copy of the trace. */
        VEC_EACH(line, &plane->lines) {
            wire_put_bytes(out, PLANE_LINES, line->bytes->str, line->bytes->len);
            g_string_free(g_steal_pointer(&line->bytes), true);
        }
    }
    g_string_append_len(out, join->rest->str, join->rest->len);
    return g_string_free_to_bytes(out);
}
