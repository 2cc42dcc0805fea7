/* Loading: planes, lines and metadata first, so that events decode straight into one array. */
#include "merge/trace/trace.h"

#include "common/parallel.h"
#include "merge/import/importer.h"
#include "merge/import/refusal.h"
#include "merge/trace/events.h"
#include "merge/trace/modules.h"
#include "merge/trace/stats.h"

/* A line stamped later than this, in 2001, counts from 1970 and not from the capture's start. */
#define UNIX_TIME_FROM_NS INT64_C(1000000000000000000)
#define MAX_FILE_BYTES (UINT64_C(1) << 40)

/* Less than this is done before another thread has started. */
enum { BYTES_PER_THREAD = 1 << 20 };

static void id_table_init(IdTable *table, Arena *arena, size_t entries)
{
    table->dense_count = entries * 2 + 256;
    table->dense = arena_array(arena, uint32_t, table->dense_count);
    memset(table->dense, 0xff, table->dense_count * sizeof *table->dense);
}

static void id_table_add(IdTable *table, uint64_t id, size_t position)
{
    if (id < table->dense_count)
        table->dense[id] = position;
    else
        index_add(&table->sparse, id, 0, position);
}

static void identify_plane(Plane *plane)
{
    static const char gpu[] = "/device:GPU:", tpu[] = "/device:TPU:";
    if (g_str_equal(plane->name, "/host:CPU"))
        plane->kind = PLANE_HOST;
    else if (g_str_has_prefix(plane->name, gpu))
        plane->kind = PLANE_GPU;
    else if (g_str_has_prefix(plane->name, tpu))
        plane->kind = strstr(plane->name, "SparseCore") ? PLANE_SPARSE_CORE : PLANE_TPU;
    if (plane_is_device(plane))
        plane->ordinal = g_ascii_strtoull(plane->name + strlen(gpu), NULL, 10);
}

static bool read_line(Trace *trace, Plane *plane, Wire body, uint64_t *event_count)
{
    XLine line;
    if (!xspace_read_line(body, &line))
        return false;
    /* The timestamp stays in nanoseconds until the origin is known. */
    VEC_PUSH(&plane->lines, (Line){line.id, line.display_id, line.timestamp_ns,
                                   text_from_wire(trace->arena, line.name),
                                   text_from_wire(trace->arena, line.display_name), *event_count,
                                   *event_count + line.event_count, body});
    *event_count += line.event_count;
    return true;
}

static bool read_metadata(Trace *trace, Plane *plane)
{
    Wire wire = plane->body;
    for (WireField field; wire_next(&wire, &field);) {
        if (field.tag != XPLANE_EVENT_METADATA && field.tag != XPLANE_STAT_METADATA)
            continue;
        XMetadata entry;
        if (!xspace_read_metadata(field.bytes, &entry))
            return false;
        char *name = text_from_wire(trace->arena, entry.name);
        if (field.tag == XPLANE_EVENT_METADATA) {
            id_table_add(&plane->type_ids, entry.key, trace->types.count);
            VEC_PUSH(&trace->types,
                     (EventType){name, text_from_wire(trace->arena, entry.display_name), entry.key,
                                 entry.body});
        } else {
            id_table_add(&plane->stat_ids, entry.key, plane->stat_types.count);
            VEC_PUSH(&plane->stat_types, stat_type_named(name));
            trace->grouped |= VEC_LAST(&plane->stat_types).key == STAT_GROUP_ID;
        }
    }
    return true;
}

static bool read_plane(Trace *trace, Plane *plane, uint64_t *event_count)
{
    size_t types = 0, stat_types = 0;
    Wire wire = plane->body, name = {0};
    for (WireField field; wire_next(&wire, &field);) {
        types += field.tag == XPLANE_EVENT_METADATA;
        stat_types += field.tag == XPLANE_STAT_METADATA;
        if (field.tag == XPLANE_ID)
            plane->id = field.value;
        else if (field.tag == XPLANE_NAME)
            name = field.bytes;
        else if (field.tag == XPLANE_LINE && !read_line(trace, plane, field.bytes, event_count))
            return false;
    }
    plane->name = text_from_wire(trace->arena, name);
    identify_plane(plane);
    id_table_init(&plane->type_ids, trace->arena, types);
    id_table_init(&plane->stat_ids, trace->arena, stat_types);
    plane->first_type = trace->types.count;
    plane->end_type = trace->types.count + types;
    return wire_done(&wire) && read_metadata(trace, plane);
}

static bool read_outline(Trace *trace, uint64_t *event_count)
{
    Wire wire = trace->bytes;
    bool named = false;
    for (WireField field; trace->planes.count <= TRACE_MAX_PLANES && wire_next(&wire, &field);) {
        if (field.tag == XSPACE_PLANE) {
            VEC_PUSH(&trace->planes, (Plane){.body = field.bytes});
            if (!read_plane(trace, &VEC_LAST(&trace->planes), event_count))
                return false;
            named |= VEC_LAST(&trace->planes).name[0] != '\0';
        } else if (field.tag == XSPACE_ERROR) {
            VEC_PUSH(&trace->errors, text_from_wire(trace->arena, field.bytes));
        } else if (field.tag == XSPACE_WARNING) {
            VEC_PUSH(&trace->warnings, text_from_wire(trace->arena, field.bytes));
        } else if (field.tag == XSPACE_HOSTNAME && !trace->hostname[0]) {
            trace->hostname = text_from_wire(trace->arena, field.bytes);
        }
    }
    /* Any other protobuf message parses as an XSpace of unknown fields. */
    return (named && wire_done(&wire)) || trace->planes.count > TRACE_MAX_PLANES;
}

static int64_t requested_window_ps(Wire options)
{
    enum { DURATION_MS = WIRE_TAG(9, VARINT), MAX_MS = INT32_MAX };
    for (WireField field; wire_next(&options, &field);) {
        if (field.tag == DURATION_MS)
            return (int64_t)MIN(field.value, MAX_MS) * 1000000000;
    }
    return 0;
}

static void set_time_base(Trace *trace)
{
    int64_t earliest_unix_ns = INT64_MAX;
    VEC_EACH(plane, &trace->planes) {
        if (g_str_equal(plane->name, "Task Environment")) {
            trace->origin_ns = stat_find(plane_stats(plane), "profile_start_time").bits;
            int64_t stop_ns = stat_find(plane_stats(plane), "profile_stop_time").bits;
            if (trace->origin_ns && stop_ns > trace->origin_ns)
                trace->window_ps = (stop_ns - trace->origin_ns) * 1000;
            trace->requested_ps =
                requested_window_ps(stat_find(plane_stats(plane), "profile_options").text);
            trace->rank = stat_find(plane_stats(plane), "rank").bits;
            trace->world_size = stat_find(plane_stats(plane), "world_size").bits;
            trace->process_groups = stat_find(plane_stats(plane), "process_groups").bits;
            trace->is_cut_short = stat_find(plane_stats(plane), "cut_short").bits;
        }
        VEC_EACH(line, &plane->lines) {
            if (line->timestamp_ps >= UNIX_TIME_FROM_NS)
                earliest_unix_ns = MIN(earliest_unix_ns, line->timestamp_ps);
        }
    }
    if (!trace->origin_ns && earliest_unix_ns != INT64_MAX)
        trace->origin_ns = earliest_unix_ns;
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            int64_t ns = line->timestamp_ps;
            line->timestamp_ps = (ns >= UNIX_TIME_FROM_NS ? ns - trace->origin_ns : ns) * 1000;
        }
    }
}

static int64_t latest_end_ps(const Trace *trace)
{
    int64_t latest = 0;
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            LINE_EACH(event, trace, line)
                latest = MAX(latest, event_end_ps(event));
        }
    }
    return latest;
}

static void ask_dialect(Trace *trace, const Plane *plane, const Dialect *dialect, uint32_t type)
{
    char *name = trace->types.at[type].name;
    OpName *op = &trace->type_ops[type];
    EventMeaning meaning;
    if (dialect) {
        Stat activity =
            stat_find(type_stats(plane, &trace->types.at[type]), dialect->activity_stat);
        *op = (OpName){OP_NONE, name, ""};
        meaning = dialect->classify(name, text_from_wire(trace->arena, activity.text), op);
    } else {
        *op = dialects_parse_op(trace->arena, name);
        meaning = dialects_meaning(name, op);
    }
    trace->type_infos[type] = (TypeInfo){meaning, op->kind};
}

static void ask_dialects(Trace *trace)
{
    trace->type_infos = arena_array(trace->arena, TypeInfo, trace->types.count);
    trace->type_ops = arena_array(trace->arena, OpName, trace->types.count);
    ask_dialect(trace, NULL, NULL, 0);
    VEC_EACH(plane, &trace->planes) {
        const Dialect *own = NULL;
        VEC_EACH(stat, &plane->stat_types)
            own = own ?: dialects_find_by_activity_stat(stat->name);
        for (uint32_t type = plane->first_type; type < plane->end_type; type++)
            ask_dialect(trace, plane, own, type);
    }
}

typedef enum { LOAD_ALL, LOAD_FOLDED, LOAD_WINDOW } LoadExtent;

static bool load(Trace *trace, LoadExtent extent, GError **error)
{
    uint64_t event_count = 0;
    /* The first type is for events whose metadata is missing. */
    VEC_PUSH(&trace->types, (EventType){"", ""});
    if (!read_outline(trace, &event_count))
        return fail(error, "%s", refusal_cause(trace->bytes));
    if (event_count > TRACE_MAX_EVENTS || trace->types.count > TRACE_MAX_TYPES ||
        trace->planes.count > TRACE_MAX_PLANES || wire_size(trace->bytes) >= MAX_FILE_BYTES)
        return fail(error,
                    "it is past the limits of 1 TiB, %d planes, %d event names or %d events; "
                    "capture a shorter window",
                    TRACE_MAX_PLANES, TRACE_MAX_TYPES, TRACE_MAX_EVENTS);
    set_time_base(trace);
    if (extent == LOAD_WINDOW && (trace->window_ps || !trace->origin_ns))
        return true;
    trace->event_count = event_count;
    ask_dialects(trace);
    if (!events_read(trace, extent != LOAD_ALL))
        return fail(error, "%s", refusal_cause(trace->bytes));
    VEC_EACH(plane, &trace->planes) {
        if (g_str_equal(plane->name, "/host:metadata"))
            trace_find_modules(trace, plane);
    }
    if (!trace->window_ps)
        trace->window_ps = latest_end_ps(trace);
    return true;
}

static Trace *read_trace(GBytes *contents, unsigned threads, LoadExtent extent, GError **error)
{
    g_autoptr(Trace) trace = g_new0(Trace, 1);
    trace->arena = arena_new();
    trace->hostname = "";
    trace->contents = importers_read_xspace(contents, error);
    if (!trace->contents)
        return NULL;
    trace->bytes =
        wire_over(g_bytes_get_data(trace->contents, NULL), g_bytes_get_size(trace->contents));
    trace->threads = CLAMP(wire_size(trace->bytes) / BYTES_PER_THREAD, 1, threads);
    return load(trace, extent, error) ? g_steal_pointer(&trace) : NULL;
}

Trace *trace_read(GBytes *contents, unsigned threads, GError **error)
{
    return read_trace(contents, threads, LOAD_FOLDED, error);
}

bool trace_read_window(const char *path, TraceWindow *window)
{
    g_autoptr(GBytes) contents = importers_open(path, NULL);
    g_autoptr(Trace) trace = contents ? read_trace(contents, 1, LOAD_WINDOW, NULL) : NULL;
    if (trace)
        *window = (TraceWindow){trace->origin_ns, trace->origin_ns + trace->window_ps / 1000};
    return trace;
}

Trace *trace_open(const char *path, GError **error)
{
    g_autoptr(GBytes) contents = importers_open(path, error);
    Trace *trace = contents ? read_trace(contents, parallel_cores(), LOAD_ALL, error) : NULL;
    if (contents && !trace)
        g_prefix_error(error, "%s: ", path);
    return trace;
}

void trace_free(Trace *trace)
{
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            VEC_FREE(&line->producers);
            VEC_FREE(&line->consumers);
            VEC_FREE(&line->iterations);
            VEC_FREE(&line->run_changes);
            g_free(line->fingerprints);
            g_free(line->device_times);
        }
        VEC_FREE(&plane->lines);
        VEC_FREE(&plane->stat_types);
        index_clear(&plane->stat_ids.sparse);
        index_clear(&plane->type_ids.sparse);
    }
    VEC_FREE(&trace->planes);
    VEC_FREE(&trace->types);
    VEC_FREE(&trace->modules);
    VEC_FREE(&trace->errors);
    VEC_FREE(&trace->warnings);
    index_clear(&trace->scattered_bodies);
    g_free(trace->events);
    g_bytes_unref(trace->contents);
    arena_free(trace->arena);
    g_free(trace);
}

typedef struct {
    const Plane *plane;
    Line *line;
} LinePlace;

typedef struct {
    Trace *trace;
    LineJob *job;
    void *context;
    VEC(LinePlace) places;
} LineLoop;

static void run_line_job(void *context, size_t index)
{
    LineLoop *loop = context;
    loop->job(loop->trace, loop->places.at[index].plane, loop->places.at[index].line,
              loop->context);
}

static int longest_first(const void *left, const void *right)
{
    const Line *a = ((const LinePlace *)left)->line, *b = ((const LinePlace *)right)->line;
    return COMPARE(b->end - b->first, a->end - a->first);
}

void trace_each_line(Trace *trace, LineJob *job, void *context)
{
    LineLoop loop = {trace, job, context};
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines)
            VEC_PUSH(&loop.places, (LinePlace){plane, line});
    }
    if (trace->threads > 1)
        VEC_SORT(&loop.places, longest_first);
    parallel_for(loop.places.count, trace->threads, run_line_job, &loop);
    VEC_FREE(&loop.places);
}

const Line *plane_find_line(const Plane *plane, const char *name)
{
    VEC_EACH(line, &plane->lines) {
        if (g_str_equal(line->name, name))
            return line;
    }
    return NULL;
}
