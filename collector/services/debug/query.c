/* Reading the debug store. */
#include <jansson.h>

#include "collector/services/debug/store.h"

enum { GRAPH_PIECES_PER_ANSWER = 8 };

/* ?1 is the job, and ?2 a JSON array of hosts or NULL. */
#define CHOSEN "?1 IN ('', job) AND (?2 IS NULL OR host IN (SELECT value FROM json_each(?2)))"

#define MATCHING                                                                                   \
    " FROM events CROSS JOIN hosts ON hosts.id = host_id WHERE " CHOSEN                            \
    " AND (?3 = '' OR node GLOB ?3) AND ?4 IN ('', debug_op) AND non_finite >= ?5"                 \
    " AND (NOT ?6 OR step = ?7) AND time_ns >= ?8"

typedef struct {
    Database *database;
    Arena *arena;
    const DebugRequest *request;
    SqlValue job, hosts;
    DebugAnswer *answer;
} Query;

static void list_hosts(const Query *query)
{
    sqlite3_stmt *rows = database_select(
        query->database,
        "SELECT job, host, has_left, waiting, records, runs, skipped, malformed, unfinished, lost,"
        " lost_with_nan, graphs_lost, evicted FROM hosts WHERE " CHOSEN,
        VALUES(query->job, query->hosts));
    while (database_next(query->database, rows)) {
        DebugHost *host = MESSAGE_ADD(query->arena, query->answer, hosts, podprof__debug_host);
        DebugCounts *counts = host->counts = MESSAGE_NEW(query->arena, podprof__debug_counts);
        int column = 0;
        host->job = database_text(query->arena, rows, column++);
        host->host = database_text(query->arena, rows, column++);
        host->state = sqlite3_column_int(rows, column++) ? DEBUG_HOST(LEFT) : DEBUG_HOST(ABSENT);
        host->has_listener = true;
        int64_t *numbers[] = {&host->waiting,   &host->records,         &counts->runs,
                              &counts->skipped, &counts->malformed,     &counts->unfinished,
                              &counts->lost,    &counts->lost_with_nan, &counts->graphs_lost,
                              &counts->evicted};
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            *numbers[i] = sqlite3_column_int64(rows, column++);
    }
}

/* From rows of job, host and packed event. */
static void read_events(const Query *query, sqlite3_stmt *rows)
{
    while (database_next(query->database, rows)) {
        const void *packed = sqlite3_column_blob(rows, 2);
        DebugEvent *event = message_unpack(query->arena, &podprof__debug_event__descriptor, packed,
                                           sqlite3_column_bytes(rows, 2));
        if (!event)
            continue;
        event->job = database_text(query->arena, rows, 0);
        event->host = database_text(query->arena, rows, 1);
        MESSAGE_APPEND(query->arena, query->answer, events, event);
    }
}

static void list_events(const Query *query, int64_t now_ns)
{
    const Podprof__DebugFilter *filter =
        query->request->filter ?: MESSAGE_NEW(query->arena, podprof__debug_filter);
#define FILTER                                                                                     \
    query->job, query->hosts, TEXT(filter->node), TEXT(filter->debug_op),                          \
        INTEGER(filter->non_finite), INTEGER(filter->has_step_case), INTEGER(filter->step),        \
        INTEGER(filter->max_age_ns ? now_ns - filter->max_age_ns : INT64_MIN)
    query->answer->matched =
        database_run(query->database, "SELECT count(*)" MATCHING, VALUES(FILTER));
    /* Only the keys are sorted, so that the cost does not depend on the size of the records. */
    const SqlValue *values = VALUES(FILTER, INTEGER(filter->earliest ? 1 : -1),
                                    INTEGER(MIN(filter->limit ?: UINT32_MAX, DEBUG_MAX_LISTED)));
    read_events(query, database_select(
                           query->database,
                           "SELECT job, host, event FROM events CROSS JOIN hosts"
                           " ON hosts.id = host_id WHERE events.id IN (SELECT events.id" MATCHING
                           " ORDER BY ?9 * time_ns, ?9 * events.id LIMIT ?10)"
                           " ORDER BY time_ns, events.id",
                           values));
}

static void list_first_nans(const Query *query)
{
    read_events(query, database_select(query->database,
                                       "SELECT job, host, first_nan FROM hosts WHERE " CHOSEN
                                       " AND first_nan NOT NULL ORDER BY first_nan_ns, host",
                                       VALUES(query->job, query->hosts)));
}

static void list_graphs(const Query *query)
{
    const SqlValue *values = VALUES(query->job, query->hosts);
    sqlite3_stmt *rows = database_select(
        query->database,
        "SELECT job, host, device, checksum, size, time_ns FROM graphs JOIN hosts ON id = host_id"
        " WHERE " CHOSEN " ORDER BY job, host, time_ns",
        values);
    while (database_next(query->database, rows)) {
        DebugGraph *graph = MESSAGE_ADD(query->arena, query->answer, graphs, podprof__debug_graph);
        int column = 0;
        graph->job = database_text(query->arena, rows, column++);
        graph->host = database_text(query->arena, rows, column++);
        graph->device = database_text(query->arena, rows, column++);
        graph->checksum = database_text(query->arena, rows, column++);
        graph->size_bytes = sqlite3_column_int64(rows, column++);
        graph->time_ns = sqlite3_column_int64(rows, column++);
    }
}

static void read_graph(const Query *query)
{
    g_autoptr(GString) data = g_string_new(NULL);
    const SqlValue *values = VALUES(TEXT(query->request->checksum), INTEGER(query->request->offset),
                                    INTEGER(GRAPH_PIECES_PER_ANSWER));
    sqlite3_stmt *rows = database_select(
        query->database,
        "SELECT data FROM pieces WHERE checksum = ? AND start >= ? ORDER BY start LIMIT ?", values);
    while (database_next(query->database, rows)) {
        const char *piece = sqlite3_column_blob(rows, 0);
        g_string_append_len(data, piece, sqlite3_column_bytes(rows, 0));
    }
    query->answer->data.len = data->len;
    query->answer->data.data = arena_copy(query->arena, data->str, data->len);
}

static char *json_array_of(char **names)
{
    json_t *array = json_array();
    for (; *names; names++)
        json_array_append_new(array, json_string(*names));
    char *text = json_dumps(array, JSON_COMPACT);
    json_decref(array);
    return text;
}

bool debug_store_query(DebugStore *store, const DebugRequest *request, char **hosts, int64_t now_ns,
                       Arena *arena, DebugAnswer *answer, GError **error)
{
    if (!debug_store_open(store, false, error))
        return false;
    if (!store->database)
        return true;
    g_autofree char *names = hosts ? json_array_of(hosts) : NULL;
    const Query query = {store->database, arena, request, TEXT(request->job), TEXT(names), answer};
    database_begin(store->database);
    if (request->kind == DEBUG_REQUEST(ROLL_CALL))
        list_hosts(&query);
    else if (request->kind == DEBUG_REQUEST(EVENTS))
        list_events(&query, now_ns);
    else if (request->kind == DEBUG_REQUEST(FIRST_NANS))
        list_first_nans(&query);
    else if (request->kind == DEBUG_REQUEST(GRAPHS))
        list_graphs(&query);
    else if (request->kind == DEBUG_REQUEST(GRAPH_DATA))
        read_graph(&query);
    return debug_store_commit(store, error);
}
