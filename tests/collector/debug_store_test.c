#include "collector/services/debug/store.h"

#include "tests/support/testing.h"

#define NOW (1000 * SECOND)

typedef struct {
    ScratchDir *directory;
    Arena *arena;
    DebugStore store;
    Podprof__HostStatus host;
} Rig;

static Rig rig_new(void)
{
    Rig rig = {scratch_dir_new(), arena_new(), .host = PODPROF__HOST_STATUS__INIT};
    rig.store = (DebugStore){arena_printf(rig.arena, "%s/debug", rig.directory), 1 << 20, 100};
    rig.host.job = "job";
    rig.host.name = "a";
    rig.host.clock_bound_ns = MILLISECOND;
    return rig;
}

static void rig_clear(Rig *rig)
{
    debug_store_close(&rig->store);
    arena_free(rig->arena);
    scratch_dir_free(rig->directory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

/* Items `first` to `end` of a session, each with a NaN, a nanosecond apart from `time_ns` on. */
static DebugReport *report_of(Rig *rig, int64_t session, int first, int end, int64_t time_ns)
{
    DebugReport *report = MESSAGE_NEW(rig->arena, podprof__debug_report);
    report->session = session;
    report->first = first;
    DebugItem *item = MESSAGE_NEW(rig->arena, podprof__debug_item);
    item->kind_case = DEBUG_ITEM(EVENT);
    item->event = MESSAGE_NEW(rig->arena, podprof__debug_event);
    item->event->nan_count = 1;
    for (int i = first; i < end; i++) {
        item->event->host_time_ns = time_ns + i;
        MESSAGE_APPEND(rig->arena, report, items, message_pack(rig->arena, item));
    }
    return report;
}

static void take(Rig *rig, const DebugReport *report)
{
    assert_true(debug_store_take(&rig->store, &rig->host, report, NOW, NULL));
}

static DebugAnswer *ask(Rig *rig, Podprof__DebugRequest__Kind kind)
{
    DebugRequest request = PODPROF__DEBUG_REQUEST__INIT;
    request.kind = kind;
    DebugAnswer *answer = MESSAGE_NEW(rig->arena, podprof__debug_answer);
    assert_true(debug_store_query(&rig->store, &request, NULL, NOW, rig->arena, answer, NULL));
    return answer;
}

TEST(nothing_is_stored_twice_after_a_resend_or_a_restart)
{
    g_auto(Rig) rig = rig_new();
    take(&rig, report_of(&rig, 1, 0, 5, NOW));
    take(&rig, report_of(&rig, 1, 0, 8, NOW));
    debug_store_close(&rig.store);
    take(&rig, report_of(&rig, 1, 0, 5, NOW));
    DebugReport *last = report_of(&rig, 1, 5, 10, NOW);
    last->waiting = 4;
    take(&rig, last);
    assert_int_equal(ask(&rig, DEBUG_REQUEST(EVENTS))->matched, 10);

    take(&rig, report_of(&rig, 2, 0, 3, NOW));
    const DebugHost *host = ask(&rig, DEBUG_REQUEST(ROLL_CALL))->hosts[0];
    assert_true(host->records == 13 && host->counts->lost == 4);
    int64_t removed;
    assert_true(debug_store_clear(&rig.store, "other", NOW, &removed, NULL) && removed == 0);
    assert_true(debug_store_clear(&rig.store, "job", NOW, &removed, NULL) && removed == 13);
    take(&rig, report_of(&rig, 2, 0, 4, NOW));
    assert_int_equal(ask(&rig, DEBUG_REQUEST(EVENTS))->matched, 1);
}

TEST(hosts_are_ordered_on_the_corrected_clock)
{
    g_auto(Rig) rig = rig_new();
    take(&rig, report_of(&rig, 1, 0, 1, NOW - SECOND));
    rig.host.name = "ahead";
    rig.host.clock_offset_ns = 60 * SECOND;
    take(&rig, report_of(&rig, 2, 0, 1, NOW + 50 * SECOND));
    const DebugEvent *first = ask(&rig, DEBUG_REQUEST(FIRST_NANS))->events[0];
    assert_string_equal(first->host, "ahead");
    assert_int_equal(first->time_ns, NOW - 10 * SECOND);
    assert_true(first->clock_bound_ns > 5 * MILLISECOND);
}

TEST(a_full_store_counts_what_it_removes_and_keeps_the_first_nan)
{
    g_auto(Rig) rig = rig_new();
    enum { BATCH = 5000, TOTAL = 8 * BATCH };
    for (int first = 0; first < TOTAL; first += BATCH)
        take(&rig, report_of(&rig, 1, first, first + BATCH, NOW));
    int64_t evicted = ask(&rig, DEBUG_REQUEST(ROLL_CALL))->hosts[0]->counts->evicted;
    assert_in_range(evicted, 1, TOTAL - BATCH);
    assert_int_equal(ask(&rig, DEBUG_REQUEST(EVENTS))->matched, TOTAL - evicted);
    assert_int_equal(ask(&rig, DEBUG_REQUEST(FIRST_NANS))->events[0]->time_ns, NOW);
}

TEST(graphs_are_shared_and_bounded)
{
    g_auto(Rig) rig = rig_new();
    DebugItem *item = MESSAGE_NEW(rig.arena, podprof__debug_item);
    item->kind_case = DEBUG_ITEM(PIECE);
    item->piece = MESSAGE_NEW(rig.arena, podprof__debug_graph_piece);
    item->piece->data = (ProtobufCBinaryData){60, arena_alloc(rig.arena, 60, 1)};
    DebugGraph *graph = item->piece->graph = MESSAGE_NEW(rig.arena, podprof__debug_graph);
    graph->size_bytes = 60;
    char *names[] = {"a", "b", "c"}, *checksums[] = {"same", "same", "other"};
    for (int i = 0; i < 3; i++) {
        DebugReport *report = report_of(&rig, i, 0, 0, NOW);
        rig.host.name = names[i];
        graph->checksum = checksums[i];
        MESSAGE_APPEND(rig.arena, report, items, message_pack(rig.arena, item));
        take(&rig, report);
    }
    assert_int_equal(ask(&rig, DEBUG_REQUEST(GRAPHS))->n_graphs, 2);
    assert_int_equal(ask(&rig, DEBUG_REQUEST(ROLL_CALL))->hosts[2]->counts->graphs_lost, 1);
}

TEST(another_format_is_refused_by_name)
{
    g_auto(Rig) rig = rig_new();
    database_close(database_open(rig.store.path, "CREATE TABLE future (x)", 2, NULL));
    g_autoptr(GError) error = NULL;
    assert_false(debug_store_open(&rig.store, true, &error));
    assert_contains(error->message, rig.store.path);
    assert_contains(error->message, "it has format 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_stored_twice_after_a_resend_or_a_restart),
        cmocka_unit_test(hosts_are_ordered_on_the_corrected_clock),
        cmocka_unit_test(a_full_store_counts_what_it_removes_and_keeps_the_first_nan),
        cmocka_unit_test(graphs_are_shared_and_bounded),
        cmocka_unit_test(another_format_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
