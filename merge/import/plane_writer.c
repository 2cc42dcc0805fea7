#include "merge/import/plane_writer.h"

#include "proto/wire_write.h"
#include "proto/xspace.h"

#define NUMBER(tag) ((tag) >> 3)

/* A length that is not yet known takes this many bytes, which protobuf allows. */
enum { LENGTH_BYTES = 5 };

static size_t open_field(GString *out, uint32_t tag)
{
    wire_put_varint(out, tag);
    g_string_set_size(out, out->len + LENGTH_BYTES);
    return out->len;
}

static void close_field(GString *out, size_t start)
{
    size_t size = out->len - start;
    for (int i = LENGTH_BYTES; i; i--, size >>= 7)
        out->str[start - i] = (char)((size & 0x7f) | (i > 1 ? 0x80 : 0));
}

/* Moves the waiting stats into `out`, as fields with that tag. */
static void put_stats(PlaneWriter *plane, GString *out, uint32_t tag)
{
    Wire stats = wire_over(plane->stats->str, plane->stats->len);
    for (WireField stat; wire_next(&stats, &stat);)
        wire_put_bytes(out, NUMBER(tag), stat.bytes.at, wire_size(stat.bytes));
    g_string_truncate(plane->stats, 0);
}

PlaneWriter plane_writer_open(GString *out, const char *name)
{
    PlaneWriter plane = {out, g_string_new(NULL), g_string_new(NULL),
                         .plane_start = open_field(out, XSPACE_PLANE)};
    wire_put_bytes(out, NUMBER(XPLANE_NAME), name, strlen(name));
    return plane;
}

void plane_writer_close(PlaneWriter *plane)
{
    g_string_append_len(plane->out, plane->tables->str, (gssize)plane->tables->len);
    put_stats(plane, plane->out, XPLANE_STAT);
    close_field(plane->out, plane->plane_start);
    g_string_free(plane->tables, TRUE);
    g_string_free(plane->stats, TRUE);
    index_clear(&plane->type_ids);
    index_clear(&plane->stat_ids);
}

static void put_metadata(PlaneWriter *plane, uint32_t tag, uint32_t id, const char *name)
{
    GString *out = plane->tables;
    size_t entry = open_field(out, tag);
    wire_put_number(out, 1, id);
    size_t value = open_field(out, WIRE_TAG(2, BYTES));
    wire_put_number(out, 1, id);
    wire_put_bytes(out, 2, name, strlen(name));
    if (tag == XPLANE_EVENT_METADATA)
        put_stats(plane, out, XMETADATA_STAT);
    close_field(out, value);
    close_field(out, entry);
}

static uint32_t stat_id(PlaneWriter *plane, const char *name)
{
    size_t known = plane->stat_ids.count;
    uint32_t id = index_add(&plane->stat_ids, (uintptr_t)name, 0, known + 1);
    if (id > known)
        put_metadata(plane, XPLANE_STAT_METADATA, id, name);
    return id;
}

/* Writes all of a stat but for `more` bytes. */
static void put_stat(PlaneWriter *plane, const char *name, XStatKind kind, uint64_t value,
                     size_t more)
{
    uint32_t id = stat_id(plane, name);
    wire_put_length(plane->stats, NUMBER(XEVENT_STAT),
                    2 + wire_varint_size(id) + wire_varint_size(value) + more);
    wire_put_number(plane->stats, 1, id);
    wire_put_varint(plane->stats, kind);
    wire_put_varint(plane->stats, value);
}

void plane_add_integer(PlaneWriter *plane, const char *name, int64_t value)
{
    put_stat(plane, name, XSTAT_INT, value, 0);
}

void plane_add_text(PlaneWriter *plane, const char *name, const char *text)
{
    put_stat(plane, name, XSTAT_STRING, strlen(text), strlen(text));
    g_string_append(plane->stats, text);
}

void plane_add_shared_text(PlaneWriter *plane, const char *name, const char *text)
{
    put_stat(plane, name, XSTAT_REF, stat_id(plane, text), 0);
}

uint32_t plane_find_type(const PlaneWriter *plane, uint64_t key)
{
    return index_find(&plane->type_ids, key, 0) + 1;
}

uint32_t plane_add_type(PlaneWriter *plane, uint64_t key, const char *name)
{
    uint32_t id = index_add(&plane->type_ids, key, 0, plane->type_ids.count) + 1;
    put_metadata(plane, XPLANE_EVENT_METADATA, id, name);
    return id;
}

void plane_open_line(PlaneWriter *plane, int64_t id, const char *name)
{
    plane->line_start = open_field(plane->out, XPLANE_LINE);
    wire_put_number(plane->out, 1, id);
    wire_put_bytes(plane->out, 2, name, strlen(name));
}

void plane_add_event(PlaneWriter *plane, uint32_t type, int64_t start_ps, int64_t duration_ps)
{
    GString *out = plane->out, *stats = plane->stats;
    wire_put_length(out, NUMBER(XLINE_EVENT),
                    3 + wire_varint_size(type) + wire_varint_size(start_ps) +
                        wire_varint_size(duration_ps) + stats->len);
    wire_put_number(out, 1, type);
    wire_put_number(out, 2, start_ps);
    wire_put_number(out, 3, duration_ps);
    if (stats->len) {
        g_string_append_len(out, stats->str, (gssize)stats->len);
        g_string_truncate(stats, 0);
    }
}

void plane_close_line(PlaneWriter *plane)
{
    close_field(plane->out, plane->line_start);
}
