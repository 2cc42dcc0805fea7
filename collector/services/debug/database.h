/* SQLite with cached statements, whose first failure is kept until the transaction ends. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <sqlite3.h>

#include "common/arena.h"
#include "common/error.h"

typedef struct Database Database;

/* Holds the file for this process alone. A new one gets `schema`; one of another `version` is
 * refused. */
Database *database_open(const char *path, const char *schema, int version, GError **error);
void database_close(Database *database);

void database_begin(Database *database);
/* Commits, or rolls back if anything has failed since database_begin(). */
bool database_end(Database *database, GError **error);

typedef struct {
    enum { SQL_END, SQL_INTEGER, SQL_TEXT, SQL_BLOB } type;
    int64_t integer;
    const char *text;
    ProtobufCBinaryData blob;
} SqlValue;

#define INTEGER(value) ((SqlValue){SQL_INTEGER, .integer = (value)})
#define TEXT(value) ((SqlValue){SQL_TEXT, .text = (value)})
#define BLOB(value) ((SqlValue){SQL_BLOB, .blob = (value)})
/* The values of ?1, ?2..., which must outlive the rows: VALUES(TEXT(job), INTEGER(1)). */
#define VALUES(...) ((const SqlValue[]){__VA_ARGS__, {SQL_END}})

/* `sql` is a literal, and `values` may be NULL. Read the rows to their end. */
sqlite3_stmt *database_select(Database *database, const char *sql, const SqlValue *values);
bool database_next(Database *database, sqlite3_stmt *rows);

/* Runs a statement to its end. Returns the first column of its last row, or 0. */
int64_t database_run(Database *database, const char *sql, const SqlValue *values);

char *database_text(Arena *arena, sqlite3_stmt *rows, int column);
