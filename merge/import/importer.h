/* An importer knows one format of trace: what its files are called, and how they become the XSpace
 * that the rest of the merge reads. A file's name decides whether a folder's listing takes it, and
 * its contents decide which importer reads it. */
#pragma once

#include "common/error.h"

typedef struct {
    /* How the names of its files end, in lower case. Ends with NULL. */
    const char *const *suffixes;
    /* Judges by the first bytes. The last importer is not asked. */
    bool (*recognizes)(GBytes *file);
    /* A serialized XSpace, which the caller owns. The error gives the cause and the next step, and
     * leaves it to the caller to name the file. */
    GBytes *(*read_xspace)(GBytes *file, GError **error);
} Importer;

/* merge/import/NAME.c defines NAME_importer. XSpace stays last: it has no signature, so it takes
 * every file that is left. */
/* clang-format off */
#define IMPORTERS(X) \
    X(riegeli) \
    X(xspace)
/* clang-format on */

#define DECLARE_IMPORTER(name) extern const Importer name##_importer;
IMPORTERS(DECLARE_IMPORTER)

/* The length of the suffix that makes this the lower-case name of a trace, or 0. */
size_t importers_suffix_length(const char *file_name);
/* Calls read_xspace() of the first importer that recognizes the file. */
GBytes *importers_read_xspace(GBytes *file, GError **error);
