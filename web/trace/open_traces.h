/* The raw traces in memory. To stay within the cap it closes those that were used longest ago. Not
 * thread-safe. */
#pragma once

#include "web/runs/root.h"
#include "web/trace/tracks.h"

typedef struct OpenTraces OpenTraces;

/* Borrows the root. */
OpenTraces *open_traces_new(const Root *root, size_t cap_bytes);
void open_traces_free(OpenTraces *traces);

/* Reads the trace unless it is open and unchanged. The result is valid until the next call. */
Tracks *open_traces_get(OpenTraces *traces, const char *run, const char *host, GError **error);
