/* The cursor must read random XSpaces exactly as protobuf-c does. */
#include "tests/support/testing.h"

#include "merge/trace/stats.h"
#include "proto/message.h"
#include "proto/upstream/xplane.pb-c.h"

enum { SEED = 20, SPACES = 300, TYPES = 5 };

typedef struct {
    GRand *random;
    Arena *arena;
    int64_t ids[TYPES];
} Maker;

/* Of any length as a varint. */
static uint64_t any_number(Maker *maker)
{
    uint64_t high = g_rand_int(maker->random), bits = high << 32 | g_rand_int(maker->random);
    return bits >> g_rand_int_range(maker->random, 0, 64);
}

static int below(Maker *maker, int limit)
{
    return g_rand_int_range(maker->random, 0, limit);
}

static void fill_stat(Maker *maker, Xprof__XStat *stat)
{
    stat->metadata_id = maker->ids[below(maker, TYPES)];
    stat->value_case = XPROF__XSTAT__VALUE_DOUBLE_VALUE + below(maker, 6);
    if (stat->value_case == XPROF__XSTAT__VALUE_STR_VALUE)
        stat->str_value = arena_printf(maker->arena, "%*s", below(maker, 200), "");
    else if (stat->value_case == XPROF__XSTAT__VALUE_BYTES_VALUE)
        stat->bytes_value = (ProtobufCBinaryData){3, (uint8_t *)"\0\xff"};
    else if (stat->value_case == XPROF__XSTAT__VALUE_REF_VALUE)
        stat->ref_value = maker->ids[below(maker, TYPES)];
    else
        stat->uint64_value = any_number(maker);
}

static void fill_line(Maker *maker, Xprof__XLine *line)
{
    line->id = any_number(maker);
    line->name = arena_printf(maker->arena, "line %d", below(maker, 100));
    line->timestamp_ns = below(maker, 1000000);
    int64_t offset_ps = 0;
    for (int events = below(maker, 40); events--;) {
        Xprof__XEvent *event = MESSAGE_ADD(maker->arena, line, events, xprof__xevent);
        event->metadata_id = maker->ids[below(maker, TYPES)];
        event->data_case = XPROF__XEVENT__DATA_OFFSET_PS;
        event->offset_ps = offset_ps += 1 + (any_number(maker) >> 10);
        event->duration_ps = any_number(maker) >> 4;
        for (int stats = below(maker, 4); stats--;)
            fill_stat(maker, MESSAGE_ADD(maker->arena, event, stats, xprof__xstat));
    }
}

static void fill_plane(Maker *maker, Xprof__XPlane *plane)
{
    plane->id = any_number(maker);
    plane->name = "plane";
    for (int i = 0; i < TYPES; i++) {
        maker->ids[i] = any_number(maker) << 3 | i;
        Xprof__XPlane__EventMetadataEntry *type =
            MESSAGE_ADD(maker->arena, plane, event_metadata, xprof__xplane__event_metadata_entry);
        Xprof__XPlane__StatMetadataEntry *stat =
            MESSAGE_ADD(maker->arena, plane, stat_metadata, xprof__xplane__stat_metadata_entry);
        type->key = stat->key = maker->ids[i];
        type->value = MESSAGE_NEW(maker->arena, xprof__xevent_metadata);
        stat->value = MESSAGE_NEW(maker->arena, xprof__xstat_metadata);
        type->value->name = stat->value->name = arena_printf(maker->arena, "name %d", i);
    }
    for (int lines = below(maker, 4); lines--;)
        fill_line(maker, MESSAGE_ADD(maker->arena, plane, lines, xprof__xline));
}

static const char *name_of(const Xprof__XPlane *plane, int64_t id)
{
    return plane->stat_metadata[id & 7]->value->name;
}

static void assert_text(Wire text, const void *expected, size_t size)
{
    assert_int_equal(wire_size(text), size);
    assert_true(!size || memcmp(text.at, expected, size) == 0);
}

static void assert_stats_equal(StatCursor cursor, const Xprof__XPlane *plane,
                               const Xprof__XEvent *event)
{
    Stat stat;
    for (size_t i = 0; i < event->n_stats; i++) {
        const Xprof__XStat *expected = event->stats[i];
        Wire rest = cursor.rest, encoded = rest;
        assert_true(xspace_next_stat(&rest, XEVENT_STAT, &encoded));
        assert_true(stat_next(&cursor, &stat));
        assert_int_equal(xspace_stat_bits(encoded, rest.end), stat.bits);
        assert_string_equal(stat.name, name_of(plane, expected->metadata_id));
        if (expected->value_case == XPROF__XSTAT__VALUE_STR_VALUE)
            assert_text(stat.text, expected->str_value, strlen(expected->str_value));
        else if (expected->value_case == XPROF__XSTAT__VALUE_BYTES_VALUE)
            assert_text(stat.text, expected->bytes_value.data, expected->bytes_value.len);
        else if (expected->value_case == XPROF__XSTAT__VALUE_REF_VALUE)
            assert_text(stat.text, name_of(plane, expected->ref_value), strlen("name 0"));
        else
            assert_true(stat.bits == expected->uint64_value &&
                        stat.kind >> 3 == expected->value_case);
    }
    assert_false(stat_next(&cursor, &stat));
}

static void assert_planes_equal(const Trace *trace, const Plane *plane,
                                const Xprof__XPlane *expected)
{
    assert_int_equal(plane->id, expected->id);
    assert_int_equal(plane->lines.count, expected->n_lines);
    for (size_t i = 0; i < expected->n_lines; i++) {
        const Line *line = &plane->lines.at[i];
        const Xprof__XLine *source = expected->lines[i];
        assert_int_equal(line->id, source->id);
        assert_string_equal(line->name, source->name);
        assert_int_equal(line->end - line->first, source->n_events);
        for (size_t j = 0; j < source->n_events; j++) {
            const Event *event = &trace->events[line->first + j];
            assert_int_equal(event->start_ps,
                             source->timestamp_ns * 1000 + source->events[j]->offset_ps);
            assert_int_equal(event->duration_ps, source->events[j]->duration_ps);
            assert_string_equal(event_name(trace, event),
                                name_of(expected, source->events[j]->metadata_id));
            assert_stats_equal(event_stats(trace, plane, event), expected, source->events[j]);
        }
    }
}

static ProtobufCBinaryData random_space(GRand *random, Arena *arena)
{
    Maker maker = {random, arena};
    Xprof__XSpace *space = MESSAGE_NEW(arena, xprof__xspace);
    for (int planes = 1 + below(&maker, 3); planes--;)
        fill_plane(&maker, MESSAGE_ADD(arena, space, planes, xprof__xplane));
    return message_pack(arena, space);
}

/* The copy has no slack after it, so that the sanitizers see any read past the end. */
static Trace *read_copy(const void *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    return trace_read(bytes, 1, NULL);
}

TEST(the_cursor_reads_what_protobuf_c_reads)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int i = 0; i < SPACES; i++) {
        g_autoptr(Arena) arena = arena_new();
        ProtobufCBinaryData packed = random_space(random, arena);
        Xprof__XSpace *expected =
            message_unpack(arena, &xprof__xspace__descriptor, packed.data, packed.len);
        g_autoptr(Trace) trace = read_copy(packed.data, packed.len);
        assert_non_null(trace);
        assert_int_equal(trace->planes.count, expected->n_planes);
        for (size_t j = 0; j < expected->n_planes; j++)
            assert_planes_equal(trace, &trace->planes.at[j], expected->planes[j]);
    }
}

TEST(both_refuse_the_same_truncations)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(Arena) arena = arena_new();
    ProtobufCBinaryData packed = random_space(random, arena);
    for (size_t size = 1; size <= packed.len; size++) {
        g_autoptr(Trace) trace = read_copy(packed.data, size);
        assert_int_equal(!trace,
                         !message_unpack(arena, &xprof__xspace__descriptor, packed.data, size));
    }
}

TEST(unknown_fields_of_every_type_are_skipped)
{
    static const uint8_t event[] = {0x78, 0x81, 0x01, 0x08, 7, 0x7d, 1, 2, 3, 4, 0x7a, 1,
                                    0xff, 0x79, 1,    2,    3, 4,    5, 6, 7, 8, 0x18, 9};
    XEvent read;
    assert_true(xspace_read_event(wire_over(event, sizeof event), &read));
    assert_true(read.metadata_id == 7 && read.duration_ps == 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cursor_reads_what_protobuf_c_reads),
        cmocka_unit_test(both_refuse_the_same_truncations),
        cmocka_unit_test(unknown_fields_of_every_type_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
