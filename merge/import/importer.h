/* An importer knows one format of trace: what its files are called, and how they become the XSpace
 * that the rest of the merge reads. A file's name decides whether a folder's listing takes it, and
 * its contents decide which importer reads it. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* What the start of a trace says about whose it is. Zeros are unknown. */
typedef struct {
    uint32_t rank, world_size;
    int64_t moment_ns; /* within its window, on its host's clock */
} TraceIdentity;

typedef struct {
    /* How the names of its files end, in lower case. Ends with NULL. */
    const char *const *suffixes;
    /* An ending that other files have too, or NULL. Those are taken only if it recognizes them. */
    const char *shared_suffix;
    /* The length of a time stamp at the end of a name without its suffix. May be NULL. */
    size_t (*stamp_length)(const char *stem);
    /* Whether it is given the file as it is stored, to unpack piece by piece. */
    bool streams;
    /* A larger file is refused before any of it is read; 0 for no limit. */
    unsigned max_gib;

    /* Judges by the first bytes. The last importer is not asked. */
    bool (*recognizes)(GBytes *file);
    /* For a format of which a job leaves many windows in one folder. May be NULL. */
    TraceIdentity (*identify)(GBytes *file);
    /* A serialized XSpace, which the caller owns. The error gives the cause and the next step, and
     * leaves it to the caller to name the file. */
    GBytes *(*read_xspace)(GBytes *file, GError **error);
} Importer;

/* merge/import/NAME.c defines NAME_importer. XSpace stays last: it has no signature, so it takes
 * every file that is left. */
/* clang-format off */
#define IMPORTERS(X) \
    X(kineto) \
    X(riegeli) \
    X(xspace)
/* clang-format on */

#define DECLARE_IMPORTER(name) extern const Importer name##_importer;
IMPORTERS(DECLARE_IMPORTER)

typedef struct {
    size_t length; /* of the suffix and any time stamp before it; 0 if it is no trace's name */
    bool is_shared;
} TraceEnding;

/* Of a lower-case name that has no suffix of compression. */
TraceEnding importers_ending(const char *file_name);
/* Whether the file's contents are those of a format with a shared suffix. */
bool importers_recognize_shared(const char *path);
/* False for a format without identify(). */
bool importers_identify(const char *path, TraceIdentity *identity);

/* The trace in a file, as its importer takes it. The caller owns it, and calls mapping_check()
 * after reading it. The error names the file. */
GBytes *importers_open(const char *path, GError **error);
/* The file_checksum() of what importers_open() gave. */
uint64_t importers_checksum(GBytes *trace);
/* Calls read_xspace() of the first importer that recognizes the file. */
GBytes *importers_read_xspace(GBytes *file, GError **error);
