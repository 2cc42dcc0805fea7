/* bench_lengthen TRACE TIMES >LONGER: the trace that the same job would give in a window TIMES as
 * long. Each repeat comes later, and has step numbers and linking ids of its own. */
#include "common/file.h"
#include "proto/wire_write.h"
#include "proto/xspace.h"

enum { PS_PER_NS = 1000, ID_STRIDE = 1 << 20 };

static const char *const id_stats[] = {"id",     "_p",         "_c",           "step_id",
                                       "run_id", "element_id", "instance_key", "correlation_id"};

typedef struct {
    int times;
    int64_t span_ps, first_step, last_step;
    /* Of the current plane, by metadata id. */
    GArray *stat_names, *event_names;
} Plan;

static bool is(Wire text, const char *name)
{
    return wire_size(text) == strlen(name) && memcmp(text.at, name, wire_size(text)) == 0;
}

static GArray *read_names(Wire plane, uint32_t tag)
{
    GArray *names = g_array_new(false, true, sizeof(Wire));
    for (WireField field; wire_next(&plane, &field);) {
        XMetadata metadata;
        if (field.tag != tag || !xspace_read_metadata(field.bytes, &metadata))
            continue;
        g_array_set_size(names, MAX(names->len, metadata.key + 1));
        g_array_index(names, Wire, metadata.key) = metadata.name;
    }
    return names;
}

static Wire name_in(const GArray *names, uint64_t id)
{
    return id < names->len ? g_array_index(names, Wire, id) : (Wire){0};
}

static void measure_line(Plan *plan, Wire line, const GArray *stat_names)
{
    XLine header;
    xspace_read_line(line, &header);
    for (WireField field; wire_next(&line, &field);) {
        XEvent event;
        if (field.tag != XLINE_EVENT || !xspace_read_event(field.bytes, &event))
            continue;
        int64_t end_ps = header.timestamp_ns * PS_PER_NS + event.offset_ps + event.duration_ps;
        plan->span_ps = MAX(plan->span_ps, end_ps);
        for (XStat stat; wire_next(&event.stats, &field);) {
            if (field.tag == XEVENT_STAT && xspace_read_stat(field.bytes, &stat) &&
                is(name_in(stat_names, stat.metadata_id), "step_num")) {
                plan->first_step = MIN(plan->first_step, (int64_t)stat.bits);
                plan->last_step = MAX(plan->last_step, (int64_t)stat.bits);
            }
        }
    }
}

static void measure(Plan *plan, Wire space)
{
    for (WireField plane; wire_next(&space, &plane);) {
        if (plane.tag != XSPACE_PLANE)
            continue;
        g_autoptr(GArray) stat_names = read_names(plane.bytes, XPLANE_STAT_METADATA);
        for (WireField field; wire_next(&plane.bytes, &field);) {
            if (field.tag == XPLANE_LINE)
                measure_line(plan, field.bytes, stat_names);
        }
    }
}

/* What a numeric stat gains with each repeat. */
static uint64_t stride_of(const Plan *plan, const XEvent *event, const XStat *stat)
{
    Wire name = name_in(plan->stat_names, stat->metadata_id);
    if (stat->kind != XSTAT_INT && stat->kind != XSTAT_UINT)
        return 0;
    if (is(name, "step_num"))
        return plan->last_step - plan->first_step + 1;
    /* The id of a tf.data iterator names its stage, which lasts. */
    Wire owner = name_in(plan->event_names, event->metadata_id);
    if (is(name, "id") && owner.at &&
        g_strstr_len((const char *)owner.at, wire_size(owner), "Iterator::"))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(id_stats); i++) {
        if (is(name, id_stats[i]))
            return ID_STRIDE;
    }
    return 0;
}

static void put_event(GString *out, const Plan *plan, XEvent event, int repeat)
{
    wire_put_number(out, 1, event.metadata_id);
    wire_put_number(out, 2, event.offset_ps + repeat * plan->span_ps);
    if (event.duration_ps)
        wire_put_number(out, 3, event.duration_ps);
    for (WireField field; wire_next(&event.stats, &field);) {
        XStat stat;
        if (field.tag != XEVENT_STAT || !xspace_read_stat(field.bytes, &stat))
            continue;
        uint64_t stride = stride_of(plan, &event, &stat), value = stat.bits + repeat * stride;
        if (!stride) {
            wire_put_bytes(out, XEVENT_STAT >> 3, field.bytes.at, wire_size(field.bytes));
            continue;
        }
        size_t size = 1 + wire_varint_size(stat.metadata_id) + 1 + wire_varint_size(value);
        wire_put_length(out, XEVENT_STAT >> 3, size);
        wire_put_number(out, 1, stat.metadata_id);
        wire_put_number(out, stat.kind >> 3, value);
    }
}

/* Copies all fields but those with `tag`. */
static void put_others(GString *out, Wire wire, uint32_t tag)
{
    const uint8_t *start = wire.at;
    for (WireField field; wire_next(&wire, &field); start = wire.at) {
        if (field.tag != tag)
            g_string_append_len(out, (const char *)start, wire.at - start);
    }
}

static void put_line(GString *out, const Plan *plan, Wire line)
{
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(GString) encoded = g_string_new(NULL);
    put_others(body, line, XLINE_EVENT);
    for (int repeat = 0; repeat < plan->times; repeat++) {
        Wire wire = line;
        for (WireField field; wire_next(&wire, &field);) {
            XEvent event;
            if (field.tag != XLINE_EVENT || !xspace_read_event(field.bytes, &event))
                continue;
            put_event(g_string_truncate(encoded, 0), plan, event, repeat);
            wire_put_bytes(body, XLINE_EVENT >> 3, encoded->str, encoded->len);
        }
    }
    wire_put_bytes(out, XPLANE_LINE >> 3, body->str, body->len);
}

static void put_plane(GString *out, Plan *plan, Wire plane)
{
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(GArray) stat_names = read_names(plane, XPLANE_STAT_METADATA);
    g_autoptr(GArray) event_names = read_names(plane, XPLANE_EVENT_METADATA);
    Plan in_plane = *plan;
    in_plane.stat_names = stat_names;
    in_plane.event_names = event_names;
    Wire wire = plane;
    for (WireField field; wire_next(&wire, &field);) {
        if (field.tag == XPLANE_LINE)
            put_line(body, &in_plane, field.bytes);
    }
    put_others(body, plane, XPLANE_LINE);
    wire_put_bytes(out, XSPACE_PLANE >> 3, body->str, body->len);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) trace = argc == 3 ? file_map(argv[1], &error) : NULL;
    if (!trace) {
        g_printerr("%s\n", error ? error->message : "usage: bench_lengthen TRACE TIMES >LONGER");
        return 1;
    }
    Wire space = wire_over(g_bytes_get_data(trace, NULL), g_bytes_get_size(trace));
    Plan plan = {.times = (int)g_ascii_strtoll(argv[2], NULL, 10), .first_step = INT64_MAX};
    measure(&plan, space);

    g_autoptr(GString) out = g_string_new(NULL);
    Wire wire = space;
    for (WireField field; wire_next(&wire, &field);) {
        if (field.tag == XSPACE_PLANE)
            put_plane(out, &plan, field.bytes);
    }
    put_others(out, space, XSPACE_PLANE);
    return fwrite(out->str, 1, out->len, stdout) != out->len || fflush(stdout) != 0;
}
