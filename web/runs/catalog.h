/* The runs below the root. It reads no trace's events, and reads a folder again only once that has
 * changed. Safe on any thread. */
#pragma once

#include "proto/podprof/verdict.pb-c.h"
#include "proto/podprof/view.pb-c.h"
#include "web/runs/root.h"

typedef struct RunCatalog RunCatalog;

/* Borrows the root. */
RunCatalog *run_catalog_new(const Root *root);
void run_catalog_free(RunCatalog *catalog);

/* The result is in `arena`. */
Podprof__RunCatalog *run_catalog_list(RunCatalog *catalog, Arena *arena);
/* Lists this verdict for a run, until its folder changes. */
void run_catalog_note_verdict(RunCatalog *catalog, const char *run,
                              const Podprof__Verdict *verdict);
