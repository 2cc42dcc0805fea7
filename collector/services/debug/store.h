/* Debug records on the collector's disk, by job and host.
 *
 * A report is stored in one transaction with the number of its last item, so neither a resend nor
 * a restart counts anything twice. Past the limit the oldest records go, and are counted; the first
 * NaN of each host stays. */
#pragma once

#include "collector/services/debug/database.h"
#include "net/control/control.h"
#include "net/control/debug.h"

typedef struct {
    char *path;
    int64_t record_limit_bytes, graph_limit_bytes;
    Database *database; /* NULL until there is a use for the file */
} DebugStore;

/* Opens the file, unless there is none and `create` is false. */
bool debug_store_open(DebugStore *store, bool create, GError **error);
void debug_store_close(DebugStore *store);

/* Stores the items that are new. `host` gives the name, the job and the clock. */
bool debug_store_take(DebugStore *store, const Podprof__HostStatus *host, const DebugReport *report,
                      int64_t now_ns, GError **error);

/* Removes what `job`, or all jobs for "", has sent, and what it may yet send from before `now_ns`.
 */
bool debug_store_clear(DebugStore *store, const char *job, int64_t now_ns, int64_t *removed,
                       GError **error);

/* Fills in `answer`. For a roll call that is the stored hosts, each either ABSENT or LEFT. `hosts`
 * is the request's list, expanded, or NULL for all. */
bool debug_store_query(DebugStore *store, const DebugRequest *request, char **hosts, int64_t now_ns,
                       Arena *arena, DebugAnswer *answer, GError **error);

/* As database_end(), with an error that names the file. */
bool debug_store_commit(DebugStore *store, GError **error);
