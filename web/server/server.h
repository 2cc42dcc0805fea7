/* The HTTP server of `podprof view`. It only reads, and only below its root. */
#pragma once

#include "net/loop.h"
#include "web/runs/root.h"
#include "web/server/access.h"

typedef struct ViewServer ViewServer;

/* Listens on HOST:PORT, and answers from the loop. Borrows the root. `memory_bytes` caps the raw
 * traces that are open. */
ViewServer *view_server_new(Loop *loop, const Root *root, const char *listen, size_t memory_bytes,
                            GError **error);
/* Waits for the answers that are being made. */
void view_server_free(ViewServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ViewServer, view_server_free)

/* What to open in a browser, with the token if it is needed. */
const char *view_server_address(const ViewServer *server);
const Access *view_server_access(const ViewServer *server);
