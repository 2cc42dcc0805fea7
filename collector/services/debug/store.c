#include "collector/services/debug/store.h"

#include "common/file.h"

enum { STORE_FORMAT = 1, EVICTED_AT_ONCE = 4096 };

/* A graph's bytes are kept once, however many hosts run it. */
static const char schema[] =
    "CREATE TABLE hosts (id INTEGER PRIMARY KEY, job TEXT, host TEXT,"
    "  session DEFAULT 0, waiting DEFAULT 0, has_left DEFAULT 0, records DEFAULT 0,"
    "  runs DEFAULT 0, skipped DEFAULT 0, malformed DEFAULT 0, unfinished DEFAULT 0,"
    "  lost DEFAULT 0, lost_with_nan DEFAULT 0, graphs_lost DEFAULT 0, evicted DEFAULT 0,"
    "  first_nan BLOB, first_nan_host_ns, first_nan_ns, UNIQUE (job, host));"
    "CREATE TABLE sessions (session INTEGER PRIMARY KEY, next);"
    "CREATE TABLE clears (job TEXT PRIMARY KEY, time_ns);"
    "CREATE TABLE events (id INTEGER PRIMARY KEY, host_id INTEGER, time_ns, node TEXT,"
    "  debug_op TEXT, step, non_finite, event BLOB);"
    "CREATE TABLE graphs (host_id INTEGER, device TEXT, checksum TEXT, size, time_ns,"
    "  UNIQUE (host_id, device, checksum));"
    "CREATE TABLE pieces (checksum TEXT, start, data BLOB, UNIQUE (checksum, start));"
    "CREATE TABLE graph_bytes AS SELECT 0 AS total;";

/* One report on its way in. */
typedef struct {
    const DebugStore *store;
    Database *database;
    Arena *arena;
    const Podprof__HostStatus *host;
    int64_t host_id, now_ns, cleared_ns;
    int64_t records;
} Intake;

static bool blame(const DebugStore *store, const GError *cause, GError **error)
{
    return fail(error, "cannot use %s: %s; mend that, or move the file away to start afresh",
                store->path, cause->message);
}

bool debug_store_open(DebugStore *store, bool create, GError **error)
{
    if (store->database || (!create && !g_file_test(store->path, G_FILE_TEST_EXISTS)))
        return true;
    g_autofree char *directory = g_path_get_dirname(store->path);
    g_autoptr(GError) cause = NULL;
    if (!file_make_directory(directory, error))
        return false;
    store->database = database_open(store->path, schema, STORE_FORMAT, &cause);
    return store->database || blame(store, cause, error);
}

void debug_store_close(DebugStore *store)
{
    g_clear_pointer(&store->database, database_close);
}

bool debug_store_commit(DebugStore *store, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return database_end(store->database, &cause) || blame(store, cause, error);
}

static void add_counts(const Intake *intake, const DebugCounts *counts)
{
    database_run(intake->database,
                 "UPDATE hosts SET runs = runs + ?, skipped = skipped + ?,"
                 " malformed = malformed + ?, unfinished = unfinished + ?, lost = lost + ?,"
                 " lost_with_nan = lost_with_nan + ?, graphs_lost = graphs_lost + ? WHERE id = ?",
                 VALUES(INTEGER(counts->runs), INTEGER(counts->skipped), INTEGER(counts->malformed),
                        INTEGER(counts->unfinished), INTEGER(counts->lost),
                        INTEGER(counts->lost_with_nan), INTEGER(counts->graphs_lost),
                        INTEGER(intake->host_id)));
}

/* The offset is today's, so the bound grows with the time that the record has waited. */
static void correct_time(const Intake *intake, DebugEvent *event)
{
    int64_t bound = intake->host->clock_bound_ns;
    event->time_ns = event->host_time_ns - intake->host->clock_offset_ns;
    ClockRange now = {true, -bound, bound, intake->now_ns};
    event->clock_bound_ns = clock_range_bound(clock_range_at(now, event->time_ns));
}

static void add_event(Intake *intake, DebugEvent *event)
{
    correct_time(intake, event);
    if (event->time_ns < intake->cleared_ns)
        return;
    intake->records++;
    ProtobufCBinaryData packed = message_pack(intake->arena, event);
    database_run(intake->database, "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                 VALUES(INTEGER(intake->host_id), INTEGER(event->time_ns), TEXT(event->node),
                        TEXT(event->debug_op), INTEGER(event->step),
                        INTEGER(event->nan_count || event->inf_count), BLOB(packed)));
    /* Within a host its own clock gives the order, which no change of offset can disturb. */
    if (event->nan_count)
        database_run(intake->database,
                     "UPDATE hosts SET first_nan = ?1, first_nan_host_ns = ?2, first_nan_ns = ?3"
                     " WHERE id = ?4 AND (first_nan IS NULL OR ?2 < first_nan_host_ns)",
                     VALUES(BLOB(packed), INTEGER(event->host_time_ns), INTEGER(event->time_ns),
                            INTEGER(intake->host_id)));
}

static int64_t graph_bytes(Database *database)
{
    return database_run(database, "SELECT total FROM graph_bytes", NULL);
}

static void add_piece(const Intake *intake, const Podprof__DebugGraphPiece *piece)
{
    Database *database = intake->database;
    const DebugGraph *graph = piece->graph;
    int64_t time_ns = graph->time_ns - intake->host->clock_offset_ns;
    if (time_ns < intake->cleared_ns)
        return;
    if (graph_bytes(database) + graph->size_bytes - piece->offset <=
        intake->store->graph_limit_bytes) {
        int64_t added = database_run(
            database, "INSERT OR IGNORE INTO pieces VALUES (?, ?, ?) RETURNING length(data)",
            VALUES(TEXT(graph->checksum), INTEGER(piece->offset), BLOB(piece->data)));
        database_run(database, "UPDATE graph_bytes SET total = total + ?", VALUES(INTEGER(added)));
    }
    if (piece->offset + (int64_t)piece->data.len < graph->size_bytes)
        return;
    if (database_run(database, "SELECT sum(length(data)) FROM pieces WHERE checksum = ?",
                     VALUES(TEXT(graph->checksum))) == graph->size_bytes)
        database_run(database, "INSERT OR IGNORE INTO graphs VALUES (?, ?, ?, ?, ?)",
                     VALUES(INTEGER(intake->host_id), TEXT(graph->device), TEXT(graph->checksum),
                            INTEGER(graph->size_bytes), INTEGER(time_ns)));
    else
        add_counts(intake, &(DebugCounts){.graphs_lost = 1});
}

static void add_item(Intake *intake, ProtobufCBinaryData packed)
{
    DebugItem *item =
        message_unpack(intake->arena, &podprof__debug_item__descriptor, packed.data, packed.len);
    if (item && item->kind_case == DEBUG_ITEM(EVENT))
        add_event(intake, item->event);
    else if (item && item->kind_case == DEBUG_ITEM(PIECE) && item->piece->graph)
        add_piece(intake, item->piece);
    else if (item && item->kind_case == DEBUG_ITEM(COUNTS))
        add_counts(intake, item->counts);
    else
        add_counts(intake, &(DebugCounts){.malformed = 1});
}

static int64_t record_bytes(Database *database)
{
    int64_t pages = database_run(database, "PRAGMA page_count", NULL) -
                    database_run(database, "PRAGMA freelist_count", NULL);
    return pages * database_run(database, "PRAGMA page_size", NULL) - graph_bytes(database);
}

static void evict_oldest(const DebugStore *store)
{
    Database *database = store->database;
    while (record_bytes(database) > store->record_limit_bytes) {
        int64_t oldest = database_run(database, "SELECT min(id) FROM events", NULL);
        if (!oldest)
            return;
        const SqlValue *end = VALUES(INTEGER(oldest + EVICTED_AT_ONCE));
        database_run(database,
                     "UPDATE hosts SET evicted = evicted + n FROM (SELECT host_id, count(*) AS n"
                     " FROM events WHERE id < ? GROUP BY host_id) WHERE hosts.id = host_id",
                     end);
        database_run(database, "DELETE FROM events WHERE id < ?", end);
    }
}

/* What the worker's previous life still held went with it. */
static int64_t note_host(Database *database, const Podprof__HostStatus *host,
                         const DebugReport *report)
{
    return database_run(
        database,
        "INSERT INTO hosts (job, host, session, waiting, has_left) VALUES (?1, ?2, ?3, ?4, ?5)"
        " ON CONFLICT (job, host) DO UPDATE SET lost = lost + iif(session = ?3, 0, waiting),"
        " session = ?3, waiting = ?4, has_left = ?5 RETURNING id",
        VALUES(TEXT(host->job), TEXT(host->name), INTEGER(report->session),
               INTEGER(report->waiting), INTEGER(report->leaving)));
}

bool debug_store_take(DebugStore *store, const Podprof__HostStatus *host, const DebugReport *report,
                      int64_t now_ns, GError **error)
{
    if (!debug_store_open(store, true, error))
        return false;
    Database *database = store->database;
    g_autoptr(Arena) arena = arena_new();
    database_begin(database);
    Intake intake = {store, database, arena, host, note_host(database, host, report), now_ns};
    intake.cleared_ns = database_run(
        database, "SELECT max(time_ns) FROM clears WHERE job IN ('', ?)", VALUES(TEXT(host->job)));
    int64_t next = database_run(database, "SELECT next FROM sessions WHERE session = ?",
                                VALUES(INTEGER(report->session)));
    for (size_t i = 0; i < report->n_items; i++) {
        if (report->first + (int64_t)i >= next)
            add_item(&intake, report->items[i]);
    }
    next = MAX(next, report->first + (int64_t)report->n_items);
    database_run(database, "REPLACE INTO sessions VALUES (?, ?)",
                 VALUES(INTEGER(report->session), INTEGER(next)));
    database_run(database, "UPDATE hosts SET records = records + ? WHERE id = ?",
                 VALUES(INTEGER(intake.records), INTEGER(intake.host_id)));
    evict_oldest(store);
    return debug_store_commit(store, error);
}

bool debug_store_clear(DebugStore *store, const char *job, int64_t now_ns, int64_t *removed,
                       GError **error)
{
    if (!debug_store_open(store, true, error))
        return false;
    Database *database = store->database;
    database_begin(database);
    database_run(database, "REPLACE INTO clears VALUES (?, ?)", VALUES(TEXT(job), INTEGER(now_ns)));
    database_run(database, "DELETE FROM hosts WHERE ? IN ('', job)", VALUES(TEXT(job)));
    database_run(database, "DELETE FROM events WHERE host_id NOT IN (SELECT id FROM hosts)", NULL);
    *removed = database_run(database, "SELECT changes()", NULL);
    database_run(database, "DELETE FROM graphs WHERE host_id NOT IN (SELECT id FROM hosts)", NULL);
    database_run(database, "DELETE FROM pieces WHERE checksum NOT IN (SELECT checksum FROM graphs)",
                 NULL);
    database_run(
        database,
        "UPDATE graph_bytes SET total = (SELECT coalesce(sum(length(data)), 0) FROM pieces)", NULL);
    database_run(database, "PRAGMA incremental_vacuum", NULL);
    return debug_store_commit(store, error);
}
