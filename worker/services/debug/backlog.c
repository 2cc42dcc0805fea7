#include "worker/services/debug/backlog.h"

enum { GRAPH_PIECE_BYTES = BACKLOG_BATCH_BYTES / 2 };

typedef enum { SHARE_RECORDS, SHARE_NANS, SHARE_GRAPHS, SHARE_COUNTS, SHARES } Share;

typedef struct {
    GList link;
    Share share;
    size_t size;
    uint8_t packed[];
} Entry;

struct Backlog {
    GQueue entries;
    int64_t first; /* the oldest entry's number */
    size_t bytes[SHARES];
    DebugCounts counts;
};

Backlog *backlog_new(void)
{
    Backlog *backlog = g_new(Backlog, 1);
    *backlog = (Backlog){.counts = PODPROF__DEBUG_COUNTS__INIT};
    return backlog;
}

void backlog_free(Backlog *backlog)
{
    if (backlog)
        backlog_acknowledge(backlog, INT64_MAX);
    g_free(backlog);
}

static void push(Backlog *backlog, Share share, const DebugItem *item)
{
    size_t size = podprof__debug_item__get_packed_size(item);
    Entry *entry = g_malloc(sizeof *entry + size);
    *entry = (Entry){{.data = entry}, share, size};
    podprof__debug_item__pack(item, entry->packed);
    g_queue_push_tail_link(&backlog->entries, &entry->link);
    backlog->bytes[share] += sizeof *entry + size;
}

void backlog_add_event(Backlog *backlog, const DebugEvent *event)
{
    DebugItem item = PODPROF__DEBUG_ITEM__INIT;
    item.kind_case = DEBUG_ITEM(EVENT);
    item.event = (DebugEvent *)event;
    if (backlog->bytes[SHARE_RECORDS] < BACKLOG_RECORD_BYTES) {
        push(backlog, SHARE_RECORDS, &item);
    } else if (event->nan_count && backlog->bytes[SHARE_NANS] < BACKLOG_NAN_BYTES) {
        push(backlog, SHARE_NANS, &item);
    } else {
        backlog->counts.lost++;
        backlog->counts.lost_with_nan += event->nan_count > 0;
    }
}

void backlog_add_graph(Backlog *backlog, const char *device, int64_t time_ns, GByteArray *data)
{
    if (backlog->bytes[SHARE_GRAPHS] + data->len > BACKLOG_GRAPH_BYTES) {
        backlog->counts.graphs_lost++;
        return;
    }
    g_autoptr(Arena) arena = arena_new();
    DebugGraph graph = PODPROF__DEBUG_GRAPH__INIT;
    graph.device = (char *)device;
    graph.time_ns = time_ns;
    graph.checksum = debug_checksum(arena, data);
    graph.size_bytes = data->len;
    Podprof__DebugGraphPiece piece = PODPROF__DEBUG_GRAPH_PIECE__INIT;
    piece.graph = &graph;
    DebugItem item = PODPROF__DEBUG_ITEM__INIT;
    item.kind_case = DEBUG_ITEM(PIECE);
    item.piece = &piece;
    for (; piece.offset < graph.size_bytes; piece.offset += GRAPH_PIECE_BYTES) {
        piece.data.data = data->data + piece.offset;
        piece.data.len = MIN(GRAPH_PIECE_BYTES, graph.size_bytes - piece.offset);
        push(backlog, SHARE_GRAPHS, &item);
    }
}

DebugCounts *backlog_counts(Backlog *backlog)
{
    return &backlog->counts;
}

static bool has_counted(const Backlog *backlog)
{
    return podprof__debug_counts__get_packed_size(&backlog->counts) > 0;
}

int64_t backlog_length(const Backlog *backlog)
{
    return backlog->entries.length + has_counted(backlog);
}

/* Only one item of counts is queued at a time, or they would pile up while the collector is away.
 */
static void queue_counts(Backlog *backlog)
{
    if (!has_counted(backlog) || backlog->bytes[SHARE_COUNTS])
        return;
    DebugItem item = PODPROF__DEBUG_ITEM__INIT;
    item.kind_case = DEBUG_ITEM(COUNTS);
    item.counts = &backlog->counts;
    push(backlog, SHARE_COUNTS, &item);
    podprof__debug_counts__init(&backlog->counts);
}

void backlog_fill(Backlog *backlog, Arena *arena, DebugReport *report)
{
    queue_counts(backlog);
    size_t size = 0;
    for (GList *link = backlog->entries.head; link && size < BACKLOG_BATCH_BYTES;
         link = link->next) {
        Entry *entry = link->data;
        MESSAGE_APPEND(arena, report, items, ((ProtobufCBinaryData){entry->size, entry->packed}));
        size += entry->size;
    }
    report->first = backlog->first;
    report->waiting = backlog_length(backlog) - report->n_items;
}

void backlog_acknowledge(Backlog *backlog, int64_t next)
{
    for (; backlog->first < next && backlog->entries.length; backlog->first++) {
        Entry *entry = g_queue_pop_head_link(&backlog->entries)->data;
        backlog->bytes[entry->share] -= sizeof *entry + entry->size;
        g_free(entry);
    }
}
