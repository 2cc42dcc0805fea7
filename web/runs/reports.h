/* The data of a run's report: a merge's, if that is current, and else made here and kept for the
 * next request. It writes no file. Not thread-safe. */
#pragma once

#include "web/runs/catalog.h"

typedef struct Reports Reports;

/* Borrows both. */
Reports *reports_new(const Root *root, RunCatalog *catalog);
void reports_free(Reports *reports);

/* A Report as JSON, which the caller owns. */
GBytes *reports_get(Reports *reports, const char *run, GError **error);
