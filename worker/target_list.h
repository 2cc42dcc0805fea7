/* The --target arguments: [LABEL=]HOST:PORT, or [LABEL=]HOST:FIRST-LAST for a range of ports. */
#pragma once

#include "worker/worker.h"

/* An argument may hold several, separated by commas or spaces. A target with no label takes its
 * port as one; a labelled range counts from LABEL0. Sets the targets of `config`, in `arena`.
 * Fails with ERROR_USAGE. */
bool target_list_parse(Arena *arena, const char *const *arguments, WorkerConfig *config,
                       GError **error);
