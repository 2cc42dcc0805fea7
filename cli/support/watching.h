/* Asking the collector about a job under `podprof run`. */
#pragma once

#include "cli/support/site.h"
#include "proto/watch.h"

/* Sets the query's job to the site's. The answer belongs to `arena`. */
Podprof__WatchAnswer *watching_ask(Arena *arena, const Site *site, Podprof__WatchQuery query,
                                   GError **error);

/* Its kind, time and state on one line, and its text below. */
void watching_print_incident(FILE *stream, const Incident *incident);
