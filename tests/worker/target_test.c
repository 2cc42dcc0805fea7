#include "worker/targets/targets.h"

#include <unistd.h>

#include "common/file.h"
#include "net/clock.h"
#include "net/loop.h"
#include "net/tcp.h"
#include "tests/support/replay.h"
#include "tests/support/testing.h"
#include "worker/targets/grpc/profile_response.h"

enum { LONG_MS = 3600 * 1000, TRACE_SIZE = 20 << 20 };

typedef struct {
    struct event_base *base;
    ScratchDir *dir;
    char *address, *path;
    int listener; /* until a replay takes it */
    GBytes *trace;
    Targets *targets;
    Replay *replay;
    FILE *log;
    char *log_text;
    size_t log_size;

    bool done;
    TargetOutcome outcome;
    char *message;
    int64_t origin_ns;
} Bench;

static int set_up(void **state)
{
    Bench *bench = *state = g_new0(Bench, 1);
    bench->base = event_base_new();
    bench->dir = scratch_dir_new();
    bench->path = g_build_filename(bench->dir, "out.xplane.pb", NULL);
    bench->listener = tcp_listen("127.0.0.1:0", false, NULL);
    bench->address = g_strdup_printf("localhost:%d", tcp_port(bench->listener));
    bench->targets = targets_open(bench->base, &(TargetSpec){"a", bench->address}, 1, NULL);
    bench->log = open_memstream(&bench->log_text, &bench->log_size);
    fflush(bench->log);
    uint32_t *words = g_malloc(TRACE_SIZE);
    for (size_t i = 0; i < TRACE_SIZE / sizeof *words; i++)
        words[i] = i;
    bench->trace = g_bytes_new_take(words, TRACE_SIZE);
    return 0;
}

static int tear_down(void **state)
{
    Bench *bench = *state;
    if (bench->replay)
        replay_free(bench->replay);
    else
        close(bench->listener);
    targets_close(bench->targets);
    event_base_free(bench->base);
    unlink(bench->path);
    assert_int_equal(rmdir(bench->dir), 0); /* no temporary file is left */
    fclose(bench->log);
    free(bench->log_text);
    g_bytes_unref(bench->trace);
    g_free(bench->dir);
    g_free(bench->path);
    g_free(bench->address);
    g_free(bench->message);
    g_free(bench);
    return 0;
}

static Bench *serve(void **state, const char *mode)
{
    Bench *bench = *state;
    const ReplaySpec spec = {bench->trace, mode, .log = bench->log};
    bench->replay = replay_new(bench->base, bench->listener, &spec);
    return bench;
}

static void on_done(const TargetResult *result, void *self)
{
    Bench *bench = self;
    bench->done = true;
    bench->outcome = result->outcome;
    bench->origin_ns = result->origin_ns;
    g_free(bench->message);
    bench->message = g_strdup(result->message);
}

static TargetCall *profile(Bench *bench, TargetRequest request)
{
    request.path = bench->path;
    return target_start(bench->targets, 0, &request, on_done, bench);
}

static void expect(Bench *bench, TargetOutcome outcome, const char *words)
{
    assert_false(bench->done);
    while (!bench->done)
        event_base_loop(bench->base, EVLOOP_ONCE);
    bench->done = false;
    assert_contains(bench->message, words);
    assert_string_equal(target_outcome_name(bench->outcome), target_outcome_name(outcome));
    if (outcome != TARGET_OK) {
        assert_contains(bench->message, bench->address);
        assert_false(g_file_test(bench->path, G_FILE_TEST_EXISTS));
    }
}

static void expect_trace(Bench *bench)
{
    expect(bench, TARGET_OK, "");
    g_autoptr(GBytes) stored = file_map(bench->path, NULL);
    assert_true(g_bytes_equal(stored, bench->trace));
}

static void await_event(Bench *bench, const char *event)
{
    while (!strstr(bench->log_text, event))
        event_base_loop(bench->base, EVLOOP_ONCE);
}

TEST(an_inline_trace_arrives_with_the_options_asked_for)
{
    Bench *bench = serve(state, "inline");
    const char *const options[] = {"python_tracer_level=1", "mode=fast", "buffers=8", NULL};
    int64_t start_ns = clock_now().wall + 30 * MILLISECOND;
    profile(bench, (TargetRequest){start_ns, 10, options});
    expect_trace(bench);
    assert_true(bench->origin_ns >= start_ns);
    g_autofree char *window =
        g_strdup_printf("\"requested_ns\": %" G_GINT64_FORMAT ", \"duration_ms\": 10,", start_ns);
    assert_contains(bench->log_text, window);
    assert_contains(bench->log_text, "host_tracer_level=2");
    assert_contains(bench->log_text, "python_tracer_level=1");
    assert_contains(bench->log_text, "\"mode=fast\", \"buffers=8\"");
}

TEST(a_trace_arrives_by_file)
{
    profile(serve(state, "file"), (TargetRequest){0});
    expect_trace(*state);
}

TEST(terminate_keeps_the_data)
{
    Bench *bench = serve(state, "inline");
    TargetCall *call = profile(bench, (TargetRequest){.duration_ms = LONG_MS});
    await_event(bench, "start");
    target_stop(call);
    expect_trace(bench);
}

TEST(terminate_before_the_start_leaves_the_target_alone)
{
    Bench *bench = serve(state, "inline");
    target_stop(profile(bench, (TargetRequest){clock_now().wall + LONG_MS * MILLISECOND}));
    expect(bench, TARGET_IDLE, "before its start");
    assert_string_equal(bench->log_text, "");
}

TEST(a_running_capture_allows_probes_only_until_it_is_cancelled)
{
    Bench *bench = serve(state, "inline");
    TargetCall *first = profile(bench, (TargetRequest){.duration_ms = LONG_MS});
    await_event(bench, "start");
    target_probe(bench->targets, 0, LONG_MS, on_done, bench);
    expect(bench, TARGET_OK, "");
    profile(bench, (TargetRequest){0});
    expect(bench, TARGET_BUSY, "is busy");
    target_cancel(first);
    await_event(bench, "cancel");
    profile(bench, (TargetRequest){0});
    expect_trace(bench);
}

TEST(an_idle_target_is_named)
{
    profile(serve(state, "idle"), (TargetRequest){0});
    expect(*state, TARGET_IDLE, "is idle");
}

TEST(a_target_that_never_answers_is_hung)
{
    profile(serve(state, "hang"), (TargetRequest){.export_timeout_ms = 50});
    expect(*state, TARGET_HUNG, "is hung");
}

TEST(a_frozen_target_fails_the_probe)
{
    Bench *bench = *state;
    target_probe(bench->targets, 0, 200, on_done, bench);
    expect(bench, TARGET_HUNG, "is hung");
}

TEST(a_spool_that_the_target_cannot_write_is_named)
{
    profile(serve(state, "unwritable"), (TargetRequest){0});
    expect(*state, TARGET_CANNOT_WRITE, "Permission denied");
}

TEST(a_spool_that_the_target_cannot_see_is_named)
{
    profile(serve(state, "elsewhere"), (TargetRequest){0});
    expect(*state, TARGET_CANNOT_WRITE, "did not appear");
}

TEST(a_target_that_goes_away_has_died_and_then_is_down)
{
    Bench *bench = serve(state, "inline");
    profile(bench, (TargetRequest){.duration_ms = LONG_MS});
    await_event(bench, "start");
    g_clear_pointer(&bench->replay, replay_free);
    bench->listener = -1;
    expect(bench, TARGET_DIED, "died during the capture");
    profile(bench, (TargetRequest){0});
    expect(bench, TARGET_DOWN, "is down");
}

TEST(another_protocol_is_not_a_profiler)
{
    Bench *bench = *state;
    target_probe(bench->targets, 0, LONG_MS, on_done, bench);
    int peer;
    while ((peer = accept(bench->listener, NULL, NULL)) < 0)
        event_base_loop(bench->base, EVLOOP_NONBLOCK);
    dprintf(peer, "HTTP/1.1 400 Bad Request\r\n\r\n");
    expect(bench, TARGET_FAILED, "does not answer as a profiler");
    close(peer);
}

TEST(a_response_may_be_split_anywhere_and_have_unknown_fields)
{
    const uint8_t message[] = "\x0d....\x32\x02xy\x42\x05trace\x78\xff\x01";
    Bench *bench = *state;
    ProfileResponseReader reader = {bench->log};
    for (size_t i = 0; i < sizeof message - 1; i++)
        assert_true(profile_response_read(&reader, message + i, 1, i == sizeof message - 2));
    fflush(bench->log);
    assert_string_equal(bench->log_text, "trace");
    assert_false(profile_response_read(&reader, message, 7, true));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(an_inline_trace_arrives_with_the_options_asked_for),
        CASE(a_trace_arrives_by_file),
        CASE(terminate_keeps_the_data),
        CASE(terminate_before_the_start_leaves_the_target_alone),
        CASE(a_running_capture_allows_probes_only_until_it_is_cancelled),
        CASE(an_idle_target_is_named),
        CASE(a_target_that_never_answers_is_hung),
        CASE(a_frozen_target_fails_the_probe),
        CASE(a_spool_that_the_target_cannot_write_is_named),
        CASE(a_spool_that_the_target_cannot_see_is_named),
        CASE(a_target_that_goes_away_has_died_and_then_is_down),
        CASE(another_protocol_is_not_a_profiler),
        CASE(a_response_may_be_split_anywhere_and_have_unknown_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
