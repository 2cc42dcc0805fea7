#include "common/file.h"
#include "merge/import/importer.h"
#include "proto/message.h"
#include "proto/upstream/xplane.pb-c.h"
#include "tests/support/testing.h"

static GBytes *fixture(const char *name)
{
    g_autofree char *path = g_build_filename(FIXTURES, "riegeli", name, NULL);
    GBytes *bytes = file_map(path, NULL);
    assert_non_null(bytes);
    return bytes;
}

/* Each line's id, event count and sum of event ends. */
static char *describe(GBytes *bytes)
{
    g_autoptr(Arena) arena = arena_new();
    Xprof__XSpace *space = message_unpack(arena, &xprof__xspace__descriptor,
                                          g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    assert_non_null(space);
    assert_int_equal(space->n_hostnames, 1);
    GString *text = g_string_new("");
    for (size_t p = 0; p < space->n_planes; p++) {
        for (size_t l = 0; l < space->planes[p]->n_lines; l++) {
            const Xprof__XLine *line = space->planes[p]->lines[l];
            int64_t ends = 0;
            for (size_t e = 0; e < line->n_events; e++)
                ends += line->timestamp_ns * 1000 + line->events[e]->offset_ps +
                        line->events[e]->duration_ps;
            g_string_append_printf(text, "%s %s %zu %" G_GINT64_FORMAT "\n", space->planes[p]->name,
                                   line->name, line->n_events, ends);
        }
    }
    return g_string_free(text, false);
}

TEST(parts_join_into_the_whole_trace)
{
    g_autoptr(GBytes) whole = fixture("whole.xplane.pb");
    assert_false(riegeli_importer.recognizes(whole));
    g_autofree char *expected = describe(whole);
    const char *names[] = {"brotli.xplane.riegeli", "zstd.xplane.riegeli",
                           "uncompressed.xplane.riegeli"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GBytes) file = fixture(names[i]);
        assert_true(riegeli_importer.recognizes(file));
        g_autoptr(GBytes) joined = riegeli_importer.read_xspace(file, NULL);
        assert_non_null(joined);
        g_autofree char *found = describe(joined);
        assert_string_equal(found, expected);
    }
}

static void assert_refused(GBytes *file, const char *cause)
{
    g_autoptr(GError) error = NULL;
    assert_null(riegeli_importer.read_xspace(file, &error));
    assert_contains(error->message, cause);
}

TEST(any_changed_byte_is_noticed)
{
    g_autoptr(GBytes) file = fixture("zstd.xplane.riegeli");
    size_t size = g_bytes_get_size(file), block_header = 24;
    for (size_t i = block_header; i < size; i++) {
        uint8_t *copy = g_memdup2(g_bytes_get_data(file, NULL), size);
        copy[i] ^= 0x10;
        g_autoptr(GBytes) damaged = g_bytes_new_take(copy, size);
        assert_refused(damaged, "damaged");
    }
}

TEST(a_truncated_file_is_refused)
{
    g_autoptr(GBytes) file = fixture("brotli.xplane.riegeli");
    size_t sizes[] = {10, 70, 200, 65536, 65540, g_bytes_get_size(file) - 1};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(GBytes) start = g_bytes_new_from_bytes(file, 0, sizes[i]);
        assert_refused(start, "truncated");
    }
}

TEST(a_transposed_file_is_named_as_such)
{
    g_autoptr(GBytes) file = fixture("transposed.xplane.riegeli");
    assert_refused(file, "transposed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_join_into_the_whole_trace),
        cmocka_unit_test(any_changed_byte_is_noticed),
        cmocka_unit_test(a_truncated_file_is_refused),
        cmocka_unit_test(a_transposed_file_is_named_as_such),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
