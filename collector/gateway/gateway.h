/* ProfilerService for the whole pod, so that stock clients need only the collector's address.
 * It asks for captures as any operator does. Paths and names in a request are never used. */
#pragma once

#include "collector/daemon/daemon.h"

typedef struct Gateway Gateway;

/* Takes over `listener`, from tcp_listen(). Free it before the daemon. */
Gateway *gateway_new(Loop *loop, int listener, CollectorDaemon *daemon, int64_t child_memory_bytes);
void gateway_free(Gateway *gateway);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gateway, gateway_free)
