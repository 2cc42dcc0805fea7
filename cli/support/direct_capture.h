/* A capture with no daemons: this process calls the jobs' profiler ports itself. Traces go straight
 * to the disk as they arrive, and none is held in memory. */
#pragma once

#include "net/control/control.h"

/* `targets` is a host list of HOST:PORT. The result belongs to `arena`. */
Podprof__RunResult *direct_capture(Arena *arena, const char *targets, const char *logdir,
                                   const Podprof__CaptureRequest *request, GError **error);
