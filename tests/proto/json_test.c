#include "tests/support/testing.h"

#include <float.h>
#include <math.h>

#include "common/file.h"
#include "proto/json/json.h"
#include "proto/run_dir.h"
#include "proto/upstream/op_stats.pb-c.h"

/* Declares `text` as what the statement wrote to `stream`. */
#define CAPTURE(text, statement)                                                                   \
    g_autofree char *text = NULL;                                                                  \
    do {                                                                                           \
        size_t size;                                                                               \
        FILE *stream = open_memstream(&text, &size);                                               \
        statement;                                                                                 \
        fclose(stream);                                                                            \
    } while (0)

TEST(tool_output_follows_the_proto3_mapping)
{
    g_autoptr(Arena) arena = arena_new();
    Xprof__GenericStepBreakdown *breakdown = MESSAGE_NEW(arena, xprof__generic_step_breakdown);
    Xprof__GenericStepBreakdown__TypePsEntry *entry =
        MESSAGE_ADD(arena, breakdown, type_ps, xprof__generic_step_breakdown__type_ps_entry);
    entry->key = -10;
    entry->value = UINT64_MAX;
    CAPTURE(text, json_write_message(stream, breakdown, JSON_PROTO3));
    assert_string_equal(text,
                        "{\"typePs\":{\"-10\":\"18446744073709551615\"},\"categoryPs\":{}}\n");
}

TEST(any_bytes_become_a_valid_string_that_is_safe_in_a_script)
{
    static const char raw[] = "é\"\\\n\0</b>\xff";
    CAPTURE(text, json_write_string(stream, raw, sizeof raw - 1));
    assert_string_equal(text, "\"é\\\"\\\\\\u000a\\u0000\\u003c/b>\\ufffd\"");
}

TEST(doubles_keep_fifteen_digits)
{
    const double values[] = {0,       1,          -1,   0.1,      -1e-6,  1e-7, 52113.123456,
                             1.0 / 3, 1e9 - 1e-6, 1e15, -2.5e300, DBL_MIN};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        CAPTURE(text, json_write_double(stream, values[i]));
        assert_true(fabs(g_ascii_strtod(text, NULL) - values[i]) <= fabs(values[i]) * 1e-14);
    }
    CAPTURE(text, json_write_double(stream, NAN));
    assert_string_equal(text, "\"NaN\"");
}

static Podprof__Manifest *load(Arena *arena, const char *json, GError **error)
{
    g_autoptr(ScratchDir) run = scratch_dir_new();
    g_autofree char *results = run_dir_results(run), *path = run_dir_manifest(run);
    assert_true(file_make_directory(results, NULL) &&
                file_write_bytes(path, json, strlen(json), NULL));
    return manifest_load(arena, run, error);
}

TEST(manifests_keep_nanoseconds_and_ignore_what_they_do_not_know)
{
    g_autoptr(Arena) arena = arena_new();
    Podprof__Manifest *manifest =
        load(arena,
             "{\"format\": 1, \"later\": [], \"traces\": [{\"status\": \"stored\","
             "\"origin_ns\": 1798209097168528141}]}",
             NULL);
    assert_non_null(manifest);
    assert_int_equal(manifest->traces[0]->origin_ns, 1798209097168528141);
    assert_int_equal(manifest->traces[0]->status, PODPROF__TRACE_RECORD__STATUS__STORED);
}

TEST(bad_manifests_are_refused_with_the_reason)
{
    static const char *const cases[][2] = {
        {"{\"format\": 2}", "newer podprof"},
        {"{\"format\": 1, \"traces\": 3}", "\"traces\" is not a list"},
        {"{\"format\": 1, \"run\": 3}", "\"run\" has a value of the wrong kind"},
        {"{\n\"format\"", "line 2"},
    };
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(load(arena, cases[i][0], &error));
        assert_contains(error->message, "manifest.json");
        assert_contains(error->message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tool_output_follows_the_proto3_mapping),
        cmocka_unit_test(any_bytes_become_a_valid_string_that_is_safe_in_a_script),
        cmocka_unit_test(doubles_keep_fifteen_digits),
        cmocka_unit_test(manifests_keep_nanoseconds_and_ignore_what_they_do_not_know),
        cmocka_unit_test(bad_manifests_are_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
