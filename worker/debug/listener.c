#include "worker/debug/listener.h"

#include "proto/wire_write.h"
#include "worker/debug/event.h"

enum { REPLY_STATE_CHANGE = 1 };

struct Listener {
    Backlog *backlog;
    Arena *arena;
    GHashTable *watches; /* by NODE:SLOT:OP */
    GQueue wholes;       /* of all streams, oldest first */
    size_t graph_bytes;  /* in `wholes` */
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
} Whole;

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

static void drop_graph(Listener *listener, Whole *whole)
{
    listener->graph_bytes -= whole->graph ? whole->graph->len : 0;
    g_clear_pointer(&whole->graph, g_byte_array_unref);
}

static void drop_whole(Listener *listener, Whole *whole)
{
    g_queue_remove(&listener->wholes, whole);
    drop_graph(listener, whole);
    g_free(whole->identity);
    g_free(whole);
}

static void abandon(Listener *listener, Whole *whole)
{
    backlog_counts(listener->backlog)->unfinished++;
    drop_whole(listener, whole);
}

static Whole *start_whole(ListenerStream *stream, const TfEvent *event)
{
    Listener *listener = stream->listener;
    if (listener->wholes.length == LISTENER_MAX_UNFINISHED)
        abandon(listener, listener->wholes.head->data);
    Whole *whole = g_new(Whole, 1);
    *whole = (Whole){stream, event->kind, g_strdup(event->identity), .chunks = event->chunks};
    if (event->kind == EVENT_GRAPH)
        whole->graph = g_byte_array_new();
    else
        reduction_start(&whole->reduction, &event->type);
    g_queue_push_tail(&listener->wholes, whole);
    return whole;
}

static Whole *find_whole(const ListenerStream *stream, const TfEvent *event)
{
    for (GList *link = stream->listener->wholes.head; link; link = link->next) {
        Whole *whole = link->data;
        if (whole->stream == stream && whole->kind == event->kind &&
            whole->next_chunk == event->chunk && whole->chunks == event->chunks &&
            g_str_equal(whole->identity, event->identity))
            return whole;
    }
    return NULL;
}

static void add_chunk(Listener *listener, Whole *whole, Wire content)
{
    whole->next_chunk++;
    if (whole->kind == EVENT_TENSOR) {
        reduction_add(&whole->reduction, content);
    } else if (listener->graph_bytes + wire_size(content) > BACKLOG_GRAPH_BYTES) {
        drop_graph(listener, whole);
    } else if (whole->graph) {
        g_byte_array_append(whole->graph, content.at, wire_size(content));
        listener->graph_bytes += wire_size(content);
    }
}

static void record_tensor(const Whole *whole, const TfEvent *last, Arena *arena)
{
    DebugEvent record = PODPROF__DEBUG_EVENT__INIT;
    record.host_time_ns = last->time_ns;
    record.device = (char *)last->device;
    record.node = last->watch.node;
    record.output_slot = last->watch.output_slot;
    record.debug_op = last->watch.debug_op;
    record.step = whole->stream->step;
    record.run_index = whole->stream->run_index;
    record.chunks = whole->chunks;
    if (reduction_finish(&whole->reduction, arena, &record))
        backlog_add_event(whole->stream->listener->backlog, &record);
    else
        counts_of(whole->stream)->malformed++;
}

static void take_chunk(ListenerStream *stream, const TfEvent *event, Arena *arena)
{
    Listener *listener = stream->listener;
    Whole *whole = event->chunk ? find_whole(stream, event) : start_whole(stream, event);
    if (!whole) {
        counts_of(stream)->malformed++;
        return;
    }
    add_chunk(listener, whole, event->content);
    if (whole->next_chunk < whole->chunks)
        return;
    if (whole->kind == EVENT_TENSOR)
        record_tensor(whole, event, arena);
    else if (whole->graph)
        backlog_add_graph(listener->backlog, event->device, event->time_ns, whole->graph);
    else
        counts_of(stream)->graphs_lost++;
    drop_whole(listener, whole);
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

/* Each process keeps its own gates and cannot be told from the others, so each run gets all. */
static void start_run(ListenerStream *stream, const TfEvent *event, GString *reply)
{
    stream->step = event->step;
    stream->run_index = event->run_index;
    counts_of(stream)->runs++;
    GHashTableIter watches;
    DebugWatch *watch;
    g_hash_table_iter_init(&watches, stream->listener->watches);
    while (g_hash_table_iter_next(&watches, NULL, (void **)&watch)) {
        /* TensorFlow logs an error each time that it is told to close a closed gate. */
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
    for (GList *link = stream->listener->wholes.head, *next; link; link = next) {
        next = link->next;
        if (((Whole *)link->data)->stream == stream)
            abandon(stream->listener, link->data);
    }
    /* No gate stays read-write between runs. A restarted worker would not know of it, and the
     * job would wait for ever. */
    GHashTableIter blocking;
    DebugWatch *watch;
    g_hash_table_iter_init(&blocking, stream->blocking);
    while (g_hash_table_iter_next(&blocking, (void **)&watch, NULL))
        put_change(reply, *watch, DEBUG_WATCH(READ_ONLY));
    g_hash_table_unref(stream->blocking);
    g_free(stream);
}
