/* The files of a spool.
 *
 *     ROOT/JOB/NAME/identity
 *     ROOT/JOB/NAME/CAPTURE-LABEL/{trace.xplane.pb, trace.summary, entry.json}
 *
 * The trace has that name in any format, since its contents tell. A trace counts as spooled once
 * its entry is saved. A worker holds an exclusive flock() on `identity`; one that trims another
 * job's spool holds a shared one. Any thread may call these. */
#pragma once

#include "worker/core/worker.h"

#define SPOOL_IDENTITY_FILE "identity"
#define SPOOL_ENTRY_FILE "entry.json"

bool spool_format_is_known(int64_t format);

/* The directories of a spool's traces, for g_strfreev(). Removes those that a crash left without an
 * entry, so no worker may be using the spool yet. */
char **spool_files_list(const char *spool);

/* These take the directory of one trace. */
char *spool_files_path(const char *trace, Part part); /* for g_free() */
int64_t spool_files_bytes(const char *trace);
SpoolEntry *spool_files_load_entry(Arena *arena, const char *trace, GError **error);
void spool_files_remove(const char *trace);
