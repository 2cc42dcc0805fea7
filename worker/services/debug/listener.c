#include "worker/services/debug/listener.h"

#include "proto/wire_write.h"
#include "worker/services/debug/event.h"

enum { REPLY_STATE_CHANGE = 1 };

struct Listener {
    Backlog *backlog;
    Arena *arena;
    GHashTable *watches; /* by NODE:SLOT:OP */
    GQueue unfinished;   /* of all streams, oldest first */
    size_t graph_bytes;  /* in `unfinished` */
};

struct ListenerStream {
    Listener *listener;
    int64_t step, run_index;
    GHashTable *blocking; /* the watches that this sender was told are read-write */
};

/* A tensor or a graph whose chunks are arriving. Those of concurrent ops interleave. */
typedef struct {
    ListenerStream *stream;
    EventKind kind;
    char *identity;
    int64_t next_chunk, chunks;
    GByteArray *graph; /* NULL for one that is too large */
    Reduction reduction;
} ChunkedEvent;

Listener *listener_new(Backlog *backlog)
{
    Listener *listener = g_new(Listener, 1);
    *listener = (Listener){backlog, arena_new(), g_hash_table_new(g_str_hash, g_str_equal)};
    return listener;
}

void listener_free(Listener *listener)
{
    if (!listener)
        return;
    g_hash_table_unref(listener->watches);
    arena_free(listener->arena);
    g_free(listener);
}

bool listener_set_watch(Listener *listener, const DebugWatch *watch)
{
    g_autofree char *key =
        g_strdup_printf("%s:%d:%s", watch->node, watch->output_slot, watch->debug_op);
    DebugWatch *known = g_hash_table_lookup(listener->watches, key);
    if (known)
        known->state = watch->state;
    else if (g_hash_table_size(listener->watches) < DEBUG_MAX_WATCHES &&
             strlen(key) <= DEBUG_MAX_NAME_BYTES)
        g_hash_table_insert(listener->watches, arena_strdup(listener->arena, key),
                            message_clone(listener->arena, watch));
    return g_hash_table_contains(listener->watches, key);
}

ListenerStream *listener_open(Listener *listener)
{
    ListenerStream *stream = g_new(ListenerStream, 1);
    *stream = (ListenerStream){listener, -1, -1, g_hash_table_new(NULL, NULL)};
    return stream;
}

static DebugCounts *counts_of(const ListenerStream *stream)
{
    return backlog_counts(stream->listener->backlog);
}

static void drop_graph(Listener *listener, ChunkedEvent *chunked)
{
    listener->graph_bytes -= chunked->graph ? chunked->graph->len : 0;
    g_clear_pointer(&chunked->graph, g_byte_array_unref);
}

static void drop_chunked(Listener *listener, ChunkedEvent *chunked)
{
    g_queue_remove(&listener->unfinished, chunked);
    drop_graph(listener, chunked);
    g_free(chunked->identity);
    g_free(chunked);
}

static void abandon(Listener *listener, ChunkedEvent *chunked)
{
    backlog_counts(listener->backlog)->unfinished++;
    drop_chunked(listener, chunked);
}

static ChunkedEvent *start_chunked(ListenerStream *stream, const TfEvent *event)
{
    Listener *listener = stream->listener;
    if (listener->unfinished.length == LISTENER_MAX_UNFINISHED)
        abandon(listener, listener->unfinished.head->data);
    ChunkedEvent *chunked = g_new(ChunkedEvent, 1);
    *chunked =
        (ChunkedEvent){stream, event->kind, g_strdup(event->identity), .chunks = event->chunks};
    if (event->kind == EVENT_GRAPH)
        chunked->graph = g_byte_array_new();
    else
        reduction_start(&chunked->reduction, &event->type);
    g_queue_push_tail(&listener->unfinished, chunked);
    return chunked;
}

static ChunkedEvent *find_chunked(const ListenerStream *stream, const TfEvent *event)
{
    for (GList *link = stream->listener->unfinished.head; link; link = link->next) {
        ChunkedEvent *chunked = link->data;
        if (chunked->stream == stream && chunked->kind == event->kind &&
            chunked->next_chunk == event->chunk && chunked->chunks == event->chunks &&
            g_str_equal(chunked->identity, event->identity))
            return chunked;
    }
    return NULL;
}

static void add_chunk(Listener *listener, ChunkedEvent *chunked, Wire content)
{
    chunked->next_chunk++;
    if (chunked->kind == EVENT_TENSOR) {
        reduction_add(&chunked->reduction, content);
    } else if (listener->graph_bytes + wire_size(content) > BACKLOG_GRAPH_BYTES) {
        drop_graph(listener, chunked);
    } else if (chunked->graph) {
        g_byte_array_append(chunked->graph, content.at, wire_size(content));
        listener->graph_bytes += wire_size(content);
    }
}

static void record_tensor(const ChunkedEvent *chunked, const TfEvent *last, Arena *arena)
{
    DebugEvent record = PODPROF__DEBUG_EVENT__INIT;
    record.host_time_ns = last->time_ns;
    record.device = (char *)last->device;
    record.node = last->watch.node;
    record.output_slot = last->watch.output_slot;
    record.debug_op = last->watch.debug_op;
    record.step = chunked->stream->step;
    record.run_index = chunked->stream->run_index;
    record.chunks = chunked->chunks;
    if (reduction_finish(&chunked->reduction, arena, &record))
        backlog_add_event(chunked->stream->listener->backlog, &record);
    else
        counts_of(chunked->stream)->malformed++;
}

static void take_chunk(ListenerStream *stream, const TfEvent *event, Arena *arena)
{
    Listener *listener = stream->listener;
    ChunkedEvent *chunked =
        event->chunk ? find_chunked(stream, event) : start_chunked(stream, event);
    if (!chunked) {
        counts_of(stream)->malformed++;
        return;
    }
    add_chunk(listener, chunked, event->content);
    if (chunked->next_chunk < chunked->chunks)
        return;
    if (chunked->kind == EVENT_TENSOR)
        record_tensor(chunked, event, arena);
    else if (chunked->graph)
        backlog_add_graph(listener->backlog, event->device, event->time_ns, chunked->graph);
    else
        counts_of(stream)->graphs_lost++;
    drop_chunked(listener, chunked);
}

/* A DebugWatch has the fields of TensorFlow's DebugOpStateChange. */
static void put_change(GString *reply, DebugWatch watch, Podprof__DebugWatch__State state)
{
    watch.state = state;
    size_t size = podprof__debug_watch__get_packed_size(&watch);
    wire_put_length(reply, REPLY_STATE_CHANGE, size);
    g_string_set_size(reply, reply->len + size);
    podprof__debug_watch__pack(&watch, (uint8_t *)reply->str + reply->len - size);
}

/* Each process remembers the state of its watches, but nothing says which process a run comes from.
 * So every run is told the state of every watch. */
static void start_run(ListenerStream *stream, const TfEvent *event, GString *reply)
{
    stream->step = event->step;
    stream->run_index = event->run_index;
    counts_of(stream)->runs++;
    GHashTableIter watches;
    DebugWatch *watch;
    g_hash_table_iter_init(&watches, stream->listener->watches);
    while (g_hash_table_iter_next(&watches, NULL, (void **)&watch)) {
        /* TensorFlow logs an error each time that it is told to disable a disabled watch. */
        if (watch->state == DEBUG_WATCH(DISABLED))
            put_change(reply, *watch, DEBUG_WATCH(READ_ONLY));
        put_change(reply, *watch, watch->state);
        /* None is removed: concurrent runs share a stream, and an earlier one may yet block. */
        if (watch->state == DEBUG_WATCH(READ_WRITE))
            g_hash_table_add(stream->blocking, watch);
    }
}

static bool sender_waits(const ListenerStream *stream, const TfEvent *event)
{
    if (event->kind == EVENT_RUN)
        return true;
    if (event->chunk != event->chunks - 1)
        return false;
    return event->kind == EVENT_GRAPH ||
           (event->kind == EVENT_TENSOR &&
            g_hash_table_contains(stream->blocking,
                                  g_hash_table_lookup(stream->listener->watches, event->key)));
}

bool listener_receive(ListenerStream *stream, Wire message, int64_t now_ns, GString *reply)
{
    g_autoptr(Arena) arena = arena_new();
    TfEvent event;
    tf_event_decode(message, arena, &event);
    event.time_ns = event.time_ns ?: now_ns;
    if (event.kind == EVENT_RUN)
        start_run(stream, &event, reply);
    if (!event.valid)
        counts_of(stream)->malformed++;
    else if (event.kind == EVENT_FOREIGN)
        counts_of(stream)->skipped++;
    else if (event.kind != EVENT_RUN)
        take_chunk(stream, &event, arena);
    return sender_waits(stream, &event);
}

void listener_close(ListenerStream *stream, GString *reply)
{
    for (GList *link = stream->listener->unfinished.head, *next; link; link = next) {
        next = link->next;
        if (((ChunkedEvent *)link->data)->stream == stream)
            abandon(stream->listener, link->data);
    }
    /* No watch stays read-write between runs. A restarted worker would not know of it, and the
     * job would wait for ever. */
    GHashTableIter blocking;
    DebugWatch *watch;
    g_hash_table_iter_init(&blocking, stream->blocking);
    while (g_hash_table_iter_next(&blocking, (void **)&watch, NULL))
        put_change(reply, *watch, DEBUG_WATCH(READ_ONLY));
    g_hash_table_unref(stream->blocking);
    g_free(stream);
}
