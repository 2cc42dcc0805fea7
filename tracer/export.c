#include "tracer/export.h"

#include <inttypes.h>

#include "proto/message.h"
#include "proto/upstream/xplane.pb-c.h"
#include "proto/wire_write.h"

enum { PS_PER_NS = 1000 };
/* Events are too many to hold as messages, so the fields that lead to them are written by hand. */
enum { SPACE_PLANES = 1, PLANE_LINES = 3, LINE_EVENTS = 4 };

typedef struct {
    Arena *arena;
    Xprof__XPlane *plane;
    GHashTable *event_ids, *stat_ids; /* by name */
    VEC(Xprof__XStat) stats;          /* of the present event */
    VEC(Xprof__XStat *) stat_pointers;
    size_t events;
} Exporter;

static char *valid_text(Arena *arena, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return arena_strdup(arena, valid);
}

static void add_event_name(Arena *arena, Xprof__XPlane *plane, const char *name)
{
    Xprof__XPlane__EventMetadataEntry *entry =
        MESSAGE_ADD(arena, plane, event_metadata, xprof__xplane__event_metadata_entry);
    entry->value = MESSAGE_NEW(arena, xprof__xevent_metadata);
    entry->key = entry->value->id = plane->n_event_metadata;
    entry->value->name = valid_text(arena, name);
}

static void add_stat_name(Arena *arena, Xprof__XPlane *plane, const char *name)
{
    Xprof__XPlane__StatMetadataEntry *entry =
        MESSAGE_ADD(arena, plane, stat_metadata, xprof__xplane__stat_metadata_entry);
    entry->value = MESSAGE_NEW(arena, xprof__xstat_metadata);
    entry->key = entry->value->id = plane->n_stat_metadata;
    entry->value->name = valid_text(arena, name);
}

static int64_t name_id(Exporter *exporter, GHashTable *ids, const char *name)
{
    size_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(ids, name));
    if (!id) {
        id = g_hash_table_size(ids) + 1;
        g_hash_table_insert(ids, (void *)name, GSIZE_TO_POINTER(id));
        (ids == exporter->event_ids ? add_event_name : add_stat_name)(exporter->arena,
                                                                      exporter->plane, name);
    }
    return id;
}

static void append_message(GString *out, const void *message)
{
    size_t start = out->len;
    g_string_set_size(out, start + protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, (uint8_t *)out->str + start);
}

static Xprof__XStat export_stat(Exporter *exporter, const RecordedStat *recorded)
{
    Xprof__XStat stat = XPROF__XSTAT__INIT;
    stat.metadata_id = name_id(exporter, exporter->stat_ids, recorded->key);
    if (recorded->type == RECORDED_INT) {
        stat.value_case = XPROF__XSTAT__VALUE_INT64_VALUE;
        stat.int64_value = recorded->integer;
    } else if (recorded->type == RECORDED_DOUBLE) {
        stat.value_case = XPROF__XSTAT__VALUE_DOUBLE_VALUE;
        stat.double_value = recorded->real;
    } else {
        stat.value_case = XPROF__XSTAT__VALUE_REF_VALUE;
        stat.ref_value = name_id(exporter, exporter->stat_ids, recorded->text);
    }
    return stat;
}

static void append_event(Exporter *exporter, GString *line, const ThreadLog *log,
                         const RecordedSpan *span)
{
    exporter->stats.count = exporter->stat_pointers.count = 0;
    for (uint32_t at = span->last_stat; at; at = log->stats.at[at - 1].previous)
        VEC_PUSH(&exporter->stats, export_stat(exporter, &log->stats.at[at - 1]));
    for (size_t i = exporter->stats.count; i > 0; i--)
        VEC_PUSH(&exporter->stat_pointers, &exporter->stats.at[i - 1]);

    Xprof__XEvent event = XPROF__XEVENT__INIT;
    event.metadata_id = name_id(exporter, exporter->event_ids, span->name);
    event.data_case = XPROF__XEVENT__DATA_OFFSET_PS;
    event.offset_ps = span->start_ns * PS_PER_NS;
    event.duration_ps = (span->end_ns - span->start_ns) * PS_PER_NS;
    event.n_stats = exporter->stat_pointers.count;
    event.stats = exporter->stat_pointers.at;
    wire_put_length(line, LINE_EVENTS, xprof__xevent__get_packed_size(&event));
    append_message(line, &event);
    exporter->events++;
}

static void append_line(Exporter *exporter, GString *plane, const ThreadLog *log)
{
    Xprof__XLine header = XPROF__XLINE__INIT;
    header.id = log->thread_id;
    header.name = valid_text(exporter->arena, log->thread_name);
    g_autoptr(GString) line = g_string_new(NULL);
    append_message(line, &header);
    VEC_EACH(span, &log->spans)
        if (span->end_ns)
            append_event(exporter, line, log, span);
    wire_put_bytes(plane, PLANE_LINES, line->str, line->len);
}

static bool append_host_plane(Arena *arena, GString *space, const Recording *recording)
{
    g_autoptr(GHashTable) event_ids = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) stat_ids = g_hash_table_new(g_str_hash, g_str_equal);
    Exporter exporter = {arena, MESSAGE_NEW(arena, xprof__xplane), event_ids, stat_ids};
    exporter.plane->name = "/host:CPU";
    g_autoptr(GString) plane = g_string_new(NULL);
    VEC_EACH(log, &recording->threads)
        append_line(&exporter, plane, log);
    append_message(plane, exporter.plane);
    wire_put_bytes(space, SPACE_PLANES, plane->str, plane->len);
    VEC_FREE(&exporter.stats);
    VEC_FREE(&exporter.stat_pointers);
    return exporter.events;
}

static void add_time(Arena *arena, Xprof__XPlane *plane, const char *name, int64_t unix_ns)
{
    add_stat_name(arena, plane, name);
    Xprof__XStat *stat = MESSAGE_ADD(arena, plane, stats, xprof__xstat);
    stat->metadata_id = plane->n_stat_metadata;
    stat->value_case = XPROF__XSTAT__VALUE_UINT64_VALUE;
    stat->uint64_value = unix_ns;
}

GBytes *recording_export(const Recording *recording)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) bytes = g_string_new(NULL);
    if (!append_host_plane(arena, bytes, recording))
        return NULL;

    Xprof__XSpace *rest = MESSAGE_NEW(arena, xprof__xspace);
    Xprof__XPlane *environment = MESSAGE_ADD(arena, rest, planes, xprof__xplane);
    environment->name = "Task Environment";
    add_time(arena, environment, "profile_start_time", recording->start_ns);
    add_time(arena, environment, "profile_stop_time", recording->stop_ns);
    MESSAGE_APPEND(arena, rest, hostnames, valid_text(arena, g_get_host_name()));
    if (recording->dropped)
        MESSAGE_APPEND(arena, rest, warnings,
                       arena_printf(arena,
                                    "%" PRIu64 " events were dropped because the tracer's buffer "
                                    "was full; capture a shorter window or a lower level",
                                    recording->dropped));
    append_message(bytes, rest);
    return g_string_free_to_bytes(g_steal_pointer(&bytes));
}
