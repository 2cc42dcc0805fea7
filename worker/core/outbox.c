/* What the spool holds, and how it leaves: by the collector's receipt, or to make room if nobody
 * has asked for it. */
#include <zstd.h>

#include "worker/core/state.h"

enum { MAX_ITEMS = 4096, COMPRESSION_LEVEL = 1 };

void item_free(void *item)
{
    arena_free(((Item *)item)->arena);
}

Item *outbox_add(Worker *worker, const SpoolEntry *entry)
{
    Arena *arena = arena_new();
    Item *item = arena_array(arena, Item, 1);
    item->arena = arena;
    item->entry = control_copy(arena, entry);
    item->report = item->entry->report;
    g_ptr_array_add(worker->items, item);
    return item;
}

static int compare_age(const void *a, const void *b)
{
    int64_t x = (*(Item *const *)a)->report->origin_ns, y = (*(Item *const *)b)->report->origin_ns;
    return (x > y) - (x < y);
}

void worker_restore(Worker *worker, const SpoolEntry *entry)
{
    outbox_add(worker, entry);
    g_ptr_array_sort(worker->items, compare_age);
}

Item *outbox_find(const Worker *worker, const TraceId *id)
{
    EACH_ITEM(item, worker) {
        const TraceId *own = item->report->id;
        if (own->capture_id == id->capture_id && g_str_equal(own->label, id->label))
            return item;
    }
    return NULL;
}

void outbox_save(Worker *worker, const Item *item)
{
    g_autoptr(GError) error = NULL;
    if (!worker->io.save(worker->context, item->entry, &error))
        worker_log(worker, "%s; a restart before the upload would lose this trace", error->message);
}

void outbox_drop(Worker *worker, Item *item)
{
    worker->io.remove(worker->context, item->report->id);
    g_ptr_array_remove(worker->items, item);
}

void outbox_report(Worker *worker, Item *item)
{
    worker_send(worker, ENVELOPE(REPORT, report, item->report));
}

static int64_t item_bytes(const Item *item)
{
    const TraceReport *report = item->report;
    return (report->raw ? report->raw->size_bytes : 0) +
           (report->summary ? report->summary->size_bytes : 0);
}

int64_t outbox_bytes(const Worker *worker)
{
    int64_t bytes = 0;
    EACH_ITEM(item, worker)
        bytes += item_bytes(item);
    return bytes;
}

size_t worker_traces_owed(const Worker *worker)
{
    size_t count = 0;
    EACH_ITEM(item, worker)
        count += item_is_owed(item);
    return count;
}

static Item *oldest_unwanted(const Worker *worker)
{
    EACH_ITEM(item, worker) {
        if (!item_is_owed(item))
            return item;
    }
    return NULL;
}

bool outbox_make_room(Worker *worker, int64_t bytes)
{
    while (outbox_bytes(worker) + bytes > worker->config.spool_limit_bytes ||
           worker->io.free_bytes(worker->context) < bytes || worker->items->len > MAX_ITEMS) {
        Item *item = oldest_unwanted(worker);
        if (!item)
            return false;
        worker_log(worker, "discarding a trace of run %s, which nobody asked for, to make room",
                   item->report->id->run);
        outbox_drop(worker, item);
    }
    return true;
}

static void set_wanted(Worker *worker, Item *item, bool wanted)
{
    item->unknown_to_collector = false;
    if (item->entry->wanted == wanted)
        return;
    item->entry->wanted = wanted;
    outbox_save(worker, item);
}

void outbox_answer_inquiry(Worker *worker, const TraceId *id)
{
    Item *item = outbox_find(worker, id);
    if (item) {
        set_wanted(worker, item, true);
        outbox_report(worker, item);
        return;
    }
    /* This answer makes the collector give the trace up, so a late Start must not record it. */
    if (id->capture_id == worker->capture.id && worker->capture.phase == CAPTURE_READY)
        worker->capture.phase = CAPTURE_OVER;
    TraceReport gone = PODPROF__TRACE_REPORT__INIT;
    gone.id = (TraceId *)id;
    gone.stage = STAGE(GONE);
    worker_send(worker, ENVELOPE(REPORT, report, &gone));
}

void outbox_answer_pull(Worker *worker, const Podprof__Pull *pull)
{
    Item *item = outbox_find(worker, pull->id);
    if (!item || item->report->stage != STAGE(SPOOLED)) {
        outbox_answer_inquiry(worker, pull->id);
        return;
    }
    set_wanted(worker, item, true);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    size_t room = ZSTD_compressBound(pull->size);
    g_autofree uint8_t *plain = g_malloc(pull->size);
    g_autofree uint8_t *packed = g_malloc(room);
    Podprof__Chunk chunk = PODPROF__CHUNK__INIT;
    chunk.pull = (Podprof__Pull *)pull;
    if (worker->io.read(worker->context, pull, plain, &error)) {
        size_t size = ZSTD_compress(packed, room, plain, pull->size, COMPRESSION_LEVEL);
        chunk.zstd = (ProtobufCBinaryData){ZSTD_isError(size) ? 0 : size, packed};
    } else {
        chunk.cause = cause_new(arena, error->message);
    }
    worker_send(worker, ENVELOPE(CHUNK, chunk, &chunk));
}

void outbox_take_receipt(Worker *worker, const Podprof__Receipt *receipt)
{
    Item *item = outbox_find(worker, receipt->id);
    if (!item || item->report->stage < STAGE(SPOOLED))
        return;
    if (receipt->action == RECEIPT_ACTION(RELEASE) || item->report->stage == STAGE(FAILED) ||
        run_is_sample(item->report->id->run))
        outbox_drop(worker, item);
    else if (receipt->action == RECEIPT_ACTION(KEEP))
        set_wanted(worker, item, false);
    else
        item->unknown_to_collector = true;
}
