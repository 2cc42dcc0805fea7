#include "collector/services/debug/database.h"

struct Database {
    sqlite3 *handle;
    GHashTable *statements; /* by the address of their text */
    GError *failure;
};

static bool check(Database *database, int status)
{
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE && !database->failure)
        fail(&database->failure, "%s",
             status == SQLITE_BUSY ? "another collector has it open"
                                   : sqlite3_errmsg(database->handle));
    return !database->failure;
}

static void execute(Database *database, const char *sql)
{
    if (!database->failure)
        check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

void database_begin(Database *database)
{
    execute(database, "BEGIN IMMEDIATE");
}

bool database_end(Database *database, GError **error)
{
    execute(database, "COMMIT");
    if (!database->failure)
        return true;
    sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    g_propagate_error(error, g_steal_pointer(&database->failure));
    return false;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

Database *database_open(const char *path, const char *schema, int version, GError **error)
{
    Database *database = g_new0(Database, 1);
    database->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    check(database, sqlite3_open(path, &database->handle));
    /* An exclusive lock lets the log work without shared memory, and so on network file systems. */
    execute(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = INCREMENTAL;"
                      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
    database_begin(database);
    int found = database_run(database, "PRAGMA user_version", NULL);
    g_autofree char *stamp = g_strdup_printf("PRAGMA user_version = %d", version);
    if (!found) {
        execute(database, schema);
        execute(database, stamp);
    } else if (found != version) {
        fail(&database->failure, "it has format %d, and this podprof reads %d", found, version);
    }
    if (!database_end(database, error))
        g_clear_pointer(&database, database_close);
    return database;
}

void database_close(Database *database)
{
    if (!database)
        return;
    g_hash_table_unref(database->statements);
    sqlite3_close(database->handle);
    g_free(database);
}

static int bind_value(sqlite3_stmt *statement, int position, const SqlValue *value)
{
    if (value->type == SQL_INTEGER)
        return sqlite3_bind_int64(statement, position, value->integer);
    if (value->type == SQL_TEXT)
        return sqlite3_bind_text(statement, position, value->text, -1, SQLITE_STATIC);
    return sqlite3_bind_blob(statement, position, value->blob.data, value->blob.len, SQLITE_STATIC);
}

sqlite3_stmt *database_select(Database *database, const char *sql, const SqlValue *values)
{
    sqlite3_stmt *statement = g_hash_table_lookup(database->statements, sql);
    if (!statement) {
        check(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL));
        g_hash_table_insert(database->statements, (void *)sql, statement);
    }
    for (int i = 0; values && values[i].type != SQL_END && !database->failure; i++)
        check(database, bind_value(statement, i + 1, &values[i]));
    return statement;
}

bool database_next(Database *database, sqlite3_stmt *rows)
{
    int status = database->failure ? SQLITE_DONE : sqlite3_step(rows);
    check(database, status);
    if (status != SQLITE_ROW)
        sqlite3_reset(rows);
    return status == SQLITE_ROW;
}

int64_t database_run(Database *database, const char *sql, const SqlValue *values)
{
    int64_t result = 0;
    sqlite3_stmt *rows = database_select(database, sql, values);
    while (database_next(database, rows))
        result = sqlite3_column_int64(rows, 0);
    return result;
}

char *database_text(Arena *arena, sqlite3_stmt *rows, int column)
{
    return arena_strdup(arena, (const char *)sqlite3_column_text(rows, column) ?: "");
}
