/* The jobs that were watched in the root, if that is a log directory. Safe on any thread. */
#pragma once

#include "proto/podprof/view.pb-c.h"
#include "web/runs/root.h"

/* The result is in `arena`. A job whose files cannot be read says why. */
Podprof__JobList *jobs_list(const Root *root, Arena *arena);
