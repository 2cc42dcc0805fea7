/* The debug service inside a real Worker, on a simulated clock and a link that loses messages. */
#include "proto/wire_write.h"
#include "tests/support/testing.h"
#include "worker/services/debug/agent.h"

enum { SESSION = 7 };

typedef struct {
    int64_t now;
    Arena *arena;
    Worker *worker;
    DebugAgent *agent;
    unsigned reports;
    DebugReport *last;
} Host;

static Instant io_now(void *host)
{
    return (Instant){((Host *)host)->now, ((Host *)host)->now};
}

static void io_send(void *io, const Envelope *envelope)
{
    Host *host = io;
    if (envelope->body_case != BODY(SERVICE))
        return;
    assert_string_equal(envelope->service->service, DEBUG_SERVICE);
    host->reports++;
    host->last = debug_unpack(host->arena, &podprof__debug_report__descriptor,
                              envelope->service->payload, NULL);
}

static void io_reconnect(G_GNUC_UNUSED void *host)
{
}

static Host *host_new(bool listening)
{
    static const WorkerIo io = {.now = io_now, .send = io_send, .reconnect = io_reconnect};
    Host *host = g_new(Host, 1);
    *host = (Host){SECOND, arena_new()};
    host->worker = worker_new(&(WorkerConfig){"node", "job", "", ""}, &io, host);
    host->agent = debug_agent_new(host->worker, SESSION, listening);
    return host;
}

static void host_free(Host *host)
{
    debug_agent_free(host->agent);
    worker_free(host->worker);
    arena_free(host->arena);
    g_free(host);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Host, host_free)

/* Gives the number of reports that were sent meanwhile. */
static unsigned pass(Host *host, int64_t time)
{
    int64_t end = host->now + time;
    host->reports = 0;
    for (int64_t next; (next = worker_advance(host->worker)) <= end;)
        host->now = next;
    host->now = end;
    return host->reports;
}

static void give_order(Host *host, const char *service, int64_t ticket, int64_t next)
{
    DebugOrder order = PODPROF__DEBUG_ORDER__INIT;
    order.format = DEBUG_FORMAT;
    order.session = SESSION;
    order.ticket = ticket;
    order.next = next;
    Podprof__ServiceMessage message = PODPROF__SERVICE_MESSAGE__INIT;
    message.service = (char *)service;
    message.payload = message_pack(host->arena, &order);
    worker_receive(host->worker, ENVELOPE(SERVICE, service, &message));
}

TEST(a_record_is_repeated_ever_more_slowly_until_it_is_acknowledged)
{
    g_autoptr(Host) host = host_new(true);
    debug_agent_count_skipped(host->agent);
    assert_int_equal(pass(host, 2 * SECOND), 4); /* at 0.05, 0.3, 0.8 and 1.8 s */
    assert_int_equal(pass(host, 4 * SECOND), 1);
    assert_int_equal(host->last->n_items, 1);
    give_order(host, "another service", 0, 1);
    assert_int_equal(pass(host, 4 * SECOND), 1);
    give_order(host, DEBUG_SERVICE, 0, 1);
    assert_int_equal(pass(host, 60 * SECOND), 0);
}

TEST(a_large_graph_goes_without_pauses)
{
    enum { EVENT_GRAPH = 4 };
    g_autoptr(Host) host = host_new(true);
    g_autofree char *nodes = g_strnfill((size_t)8 * BACKLOG_BATCH_BYTES, 'x');
    const char *text = arena_printf(host->arena, "9,/cpu:0,5|0|1|%s", nodes);
    g_autoptr(GString) event = g_string_new(NULL);
    g_autoptr(GString) reply = g_string_new(NULL);
    wire_put_bytes(event, EVENT_GRAPH, text, strlen(text));
    ListenerStream *stream = listener_open(debug_agent_listener(host->agent));
    assert_true(listener_receive(stream, wire_over(event->str, event->len), 1, reply));
    listener_close(stream, reply);
    assert_int_equal(pass(host, 100 * MILLISECOND), 1);
    assert_true(host->last->waiting);
    for (bool has_more = true; has_more;) {
        has_more = host->last->waiting;
        give_order(host, DEBUG_SERVICE, 0, host->last->first + host->last->n_items);
        assert_int_equal(pass(host, 0), has_more);
    }
}

TEST(a_listener_says_that_it_has_come_and_that_it_leaves)
{
    g_autoptr(Host) host = host_new(true);
    assert_int_equal(pass(host, 100 * MILLISECOND), 1);
    assert_true(host->last->listening && !host->last->leaving);
    worker_drain(host->worker);
    assert_int_equal(pass(host, 0), 1);
    assert_true(host->last->leaving);
}

TEST(without_a_listener_it_speaks_only_when_asked)
{
    g_autoptr(Host) host = host_new(false);
    assert_int_equal(pass(host, 60 * SECOND), 0);
    give_order(host, DEBUG_SERVICE, 5, 0);
    assert_int_equal(pass(host, 0), 1);
    assert_true(!host->last->listening && host->last->ticket == 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_repeated_ever_more_slowly_until_it_is_acknowledged),
        cmocka_unit_test(a_large_graph_goes_without_pauses),
        cmocka_unit_test(a_listener_says_that_it_has_come_and_that_it_leaves),
        cmocka_unit_test(without_a_listener_it_speaks_only_when_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
