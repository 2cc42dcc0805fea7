/* What the server answers. A route runs on the one thread of its queue, which alone uses that
 * queue's part of the Library. So a long merge holds up neither zooming nor the list of runs. */
#pragma once

#include <event2/keyvalq_struct.h>

#include "web/runs/reports.h"
#include "web/trace/open_traces.h"

typedef enum { QUEUE_PAGES, QUEUE_MERGES, QUEUE_TRACES, QUEUE_COUNT } Queue;

typedef struct {
    const Root *root;
    size_t memory_bytes;
    bool is_one_run;
    RunCatalog *catalog;
    Reports *reports;   /* QUEUE_MERGES */
    OpenTraces *traces; /* QUEUE_TRACES */
} Library;

typedef struct {
    const Library *library;
    struct evkeyvalq query;
    FILE *stream; /* takes the answer */
    Arena *arena;
} Query;

typedef struct {
    const char *path, *content_type;
    /* A parameter that is absent or malformed is an ERROR_USAGE. */
    bool (*answer)(Query *query, GError **error);
    Queue queue;
    bool is_large; /* the answer waits in a temporary file */
} Route;

/* NULL if there is none. */
const Route *routes_find(const char *path);
