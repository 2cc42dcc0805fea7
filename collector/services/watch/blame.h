/* Says who and what a slowdown is due to, from its stacks and its capture's verdict. */
#pragma once

#include "collector/services/watch/slow_lines.h"
#include "net/control/control.h"

/* Completes an incident that has its times. Without a `capture`, `problem` says why. */
void blame_slowdown(Incident *incident, const Suspects *suspects, const Podprof__RunResult *capture,
                    const char *problem, Arena *arena);
