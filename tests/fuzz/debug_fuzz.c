/* A stream of debug events, each a length-delimited field of the input. Whatever they hold, every
 * item that the listener makes of them must be one that the collector can read. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"
#include "worker/services/debug/listener.h"

static void drain(Backlog *backlog)
{
    while (backlog_length(backlog)) {
        g_autoptr(Arena) arena = arena_new();
        DebugReport report = PODPROF__DEBUG_REPORT__INIT;
        backlog_fill(backlog, arena, &report);
        for (size_t i = 0; i < report.n_items; i++) {
            const DebugItem *item = message_unpack(arena, &podprof__debug_item__descriptor,
                                                   report.items[i].data, report.items[i].len);
            if (!item || (item->kind_case == DEBUG_ITEM(EVENT) &&
                          (item->event->n_values > DEBUG_MAX_VALUES || item->event->nan_count < 0)))
                abort();
        }
        backlog_acknowledge(backlog, report.first + report.n_items);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Backlog) backlog = backlog_new();
    g_autoptr(Listener) listener = listener_new(backlog);
    g_autoptr(GString) replies = g_string_new(NULL);
    DebugWatch watch = PODPROF__DEBUG_WATCH__INIT;
    watch.state = DEBUG_WATCH(READ_WRITE);
    watch.node = "x";
    watch.debug_op = "DebugIdentity";
    listener_set_watch(listener, &watch);

    ListenerStream *stream = listener_open(listener);
    Wire events = wire_over(data, size);
    for (WireField event; wire_next(&events, &event);) {
        /* A copy, so that reading past one event is caught. */
        g_autofree void *copy = g_memdup2(event.bytes.at, wire_size(event.bytes));
        listener_receive(stream, wire_over(copy, wire_size(event.bytes)), 1, replies);
    }
    listener_close(stream, replies);
    drain(backlog);
    return 0;
}
