/* The collector's part in debug events: it stores what workers report, and answers operators.
 * It makes no file and sends nothing until one of them speaks. */
#pragma once

#include "collector/daemon.h"

typedef struct DebugService DebugService;

DebugService *debug_service_new(CollectorDaemon *daemon, const char *logdir);
/* Once the loop has ended. */
void debug_service_free(DebugService *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebugService, debug_service_free)
