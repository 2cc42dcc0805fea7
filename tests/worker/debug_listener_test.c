#include "worker/services/debug/listener.h"

#include "proto/wire_write.h"
#include "tests/support/testing.h"

typedef struct {
    Arena *arena;
    Backlog *backlog;
    Listener *listener;
    ListenerStream *stream;
    GString *reply;
} Rig;

static Rig rig_new(void)
{
    Rig rig = {arena_new(), backlog_new(), .reply = g_string_new(NULL)};
    rig.listener = listener_new(rig.backlog);
    rig.stream = listener_open(rig.listener);
    return rig;
}

static void rig_clear(Rig *rig)
{
    listener_close(rig->stream, rig->reply);
    listener_free(rig->listener);
    backlog_free(rig->backlog);
    g_string_free(rig->reply, true);
    arena_free(rig->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

static void start_next_stream(Rig *rig)
{
    listener_close(rig->stream, g_string_truncate(rig->reply, 0));
    rig->stream = listener_open(rig->listener);
}

/* Appends `inner` to `outer`, or to a new message, and frees it. */
static GString *nest(GString *outer, uint32_t number, GString *inner)
{
    outer = outer ?: g_string_new(NULL);
    wire_put_bytes(outer, number, inner->str, inner->len);
    g_string_free(inner, true);
    return outer;
}

/* True if it gets a reply. */
static bool send_event(Rig *rig, GString *event)
{
    bool replied = listener_receive(rig->stream, wire_over(event->str, event->len), 1,
                                    g_string_truncate(rig->reply, 0));
    g_string_free(event, true);
    return replied;
}

/* Chunks hold one float each. */
static bool send_chunk(Rig *rig, const char *key, int chunk, int chunks, float content)
{
    GString *dimension = g_string_new(NULL), *tensor = g_string_new(NULL);
    wire_put_number(dimension, 1, chunks);
    wire_put_number(tensor, 1, 1);
    nest(tensor, 2, nest(NULL, 2, dimension));
    wire_put_bytes(tensor, 4, &content, sizeof content);
    char *facts = arena_printf(rig->arena, "{\"numChunks\":%d,\"chunkIndex\":%d}", chunks, chunk);
    GString *plugin = nest(nest(NULL, 1, g_string_new("debugger")), 2, g_string_new(facts));
    GString *value = nest(nest(NULL, 7, g_string_new(key)), 8, tensor);
    return send_event(rig, nest(NULL, 5, nest(NULL, 1, nest(value, 9, nest(NULL, 1, plugin)))));
}

static bool send_graph(Rig *rig, const char *text)
{
    return send_event(rig, nest(NULL, 4, g_string_new(text)));
}

static bool send_log(Rig *rig, const char *text)
{
    return send_event(rig, nest(NULL, 6, nest(NULL, 2, g_string_new(text))));
}

static DebugItem *take_item(Rig *rig)
{
    DebugReport report = PODPROF__DEBUG_REPORT__INIT;
    backlog_fill(rig->backlog, rig->arena, &report);
    assert_true(report.n_items);
    DebugItem *item = message_unpack(rig->arena, &podprof__debug_item__descriptor,
                                     report.items[0].data, report.items[0].len);
    backlog_acknowledge(rig->backlog, report.first + 1);
    return item;
}

TEST(interleaved_chunks_are_joined)
{
    g_auto(Rig) rig = rig_new();
    send_chunk(&rig, "a:0:DebugIdentity", 0, 3, 1);
    send_chunk(&rig, "scope:b:1:DebugIdentity", 0, 2, 10);
    assert_false(send_graph(&rig, "9,/cpu:0,5|0|2|one|"));
    send_chunk(&rig, "a:0:DebugIdentity", 1, 3, 2);
    send_chunk(&rig, "scope:b:1:DebugIdentity", 1, 2, 20);
    send_chunk(&rig, "a:0:DebugIdentity", 2, 3, 6);
    assert_true(send_graph(&rig, "9,/cpu:0,5|1|2|two"));

    const DebugEvent *b = take_item(&rig)->event, *a = take_item(&rig)->event;
    assert_string_equal(b->node, "scope:b");
    assert_true(b->output_slot == 1 && b->mean == 15 && a->mean == 3 && a->chunks == 3);
    const Podprof__DebugGraphPiece *piece = take_item(&rig)->piece;
    assert_string_equal(piece->graph->device, "/cpu:0");
    assert_int_equal(piece->data.len, 7);
    assert_memory_equal(piece->data.data, "one|two", 7);
    assert_int_equal(backlog_length(rig.backlog), 0);
}

TEST(what_cannot_be_used_is_counted)
{
    g_auto(Rig) rig = rig_new();
    const DebugCounts *counts = backlog_counts(rig.backlog);
    assert_false(send_log(&rig, "hello"));
    assert_false(send_event(&rig, g_string_new("\xff")));
    assert_false(send_graph(&rig, "no bars"));
    assert_true(send_log(&rig, "{broken"));
    send_chunk(&rig, "no key", 0, 1, 1);
    send_chunk(&rig, "a:0:DebugIdentity", 1, 2, 1);
    assert_true(counts->skipped == 1 && counts->malformed == 5);

    for (int i = 0; i < LISTENER_MAX_UNFINISHED + 5; i++)
        send_chunk(&rig, "a:0:DebugIdentity", 0, 2, 1);
    assert_int_equal(counts->unfinished, 5);
    start_next_stream(&rig);
    assert_int_equal(take_item(&rig)->counts->unfinished, LISTENER_MAX_UNFINISHED + 5);
}

TEST(a_tensor_gets_a_reply_only_if_its_sender_waits)
{
    g_auto(Rig) rig = rig_new();
    const char *key = "a:0:DebugIdentity";
    DebugWatch watch = PODPROF__DEBUG_WATCH__INIT;
    debug_watch_parse(rig.arena, key, &watch);
    watch.state = DEBUG_WATCH(READ_WRITE);
    assert_true(listener_set_watch(rig.listener, &watch));
    assert_false(send_chunk(&rig, key, 0, 1, 1));
    assert_true(send_log(&rig, "{}") && rig.reply->len);
    assert_false(send_chunk(&rig, "b:0:DebugIdentity", 0, 1, 1));
    assert_false(send_chunk(&rig, key, 0, 2, 1));
    assert_true(send_chunk(&rig, key, 1, 2, 1));

    watch.state = DEBUG_WATCH(READ_ONLY);
    listener_set_watch(rig.listener, &watch);
    assert_true(send_chunk(&rig, key, 0, 1, 1));
    start_next_stream(&rig);
    send_log(&rig, "{}");
    assert_false(send_chunk(&rig, key, 0, 1, 1));

    for (watch.output_slot = 1; listener_set_watch(rig.listener, &watch); watch.output_slot++)
        assert_true(watch.output_slot < DEBUG_MAX_WATCHES);
}

TEST(a_full_backlog_counts_its_losses_and_keeps_the_first_nan)
{
    g_auto(Rig) rig = rig_new();
    const DebugCounts *counts = backlog_counts(rig.backlog);
    DebugEvent event = PODPROF__DEBUG_EVENT__INIT;
    event.node = memset(arena_alloc(rig.arena, 1000, 1), 'n', 999);
    for (; !counts->lost; event.step++)
        backlog_add_event(rig.backlog, &event);
    int64_t first_nan = event.step;
    for (event.nan_count = 1; !counts->lost_with_nan; event.step++)
        backlog_add_event(rig.backlog, &event);
    assert_in_range(event.step * 1000, BACKLOG_RECORD_BYTES,
                    BACKLOG_RECORD_BYTES + BACKLOG_NAN_BYTES);
    assert_int_equal(backlog_length(rig.backlog), event.step - counts->lost + 1);
    backlog_acknowledge(rig.backlog, first_nan - 1);
    assert_int_equal(take_item(&rig)->event->step, first_nan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interleaved_chunks_are_joined),
        cmocka_unit_test(what_cannot_be_used_is_counted),
        cmocka_unit_test(a_tensor_gets_a_reply_only_if_its_sender_waits),
        cmocka_unit_test(a_full_backlog_counts_its_losses_and_keeps_the_first_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
