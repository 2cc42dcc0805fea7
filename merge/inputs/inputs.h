/* From the paths on a command line to the traces behind them. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/vec.h"
#include "proto/podprof/manifest.pb-c.h"

typedef struct {
    /* Unique among the inputs, and valid UTF-8. */
    char *name;
    /* Either may be NULL, but not both. */
    char *trace_path, *summary_path;
    /* NULL unless a run's manifest lists the trace. */
    const Podprof__TraceRecord *record;
} Input;

/* A trace or host that the results lack. */
typedef struct {
    char *name, *cause;
} Absence;

typedef struct {
    Arena *arena;
    VEC(Input) items; /* by name, numbers by value */
    VEC(Absence) absent;
    const Podprof__Manifest *manifest;          /* of the first run given, or NULL */
    VEC(const Podprof__TraceRecord *) expected; /* by the manifests of the runs given whole */
} Inputs;

/* Each path is a trace, a summary, a run directory, a log directory (its newest run), a folder of
 * traces, or the parent of a folder for each rank. Paths that lead nowhere become absences; it
 * fails only if nothing else is left. */
Inputs *inputs_find(char *const *paths, size_t count, GError **error);
void inputs_free(Inputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inputs, inputs_free)

/* Records, once per name, that the results lack a trace. That makes the exit code 3. */
void inputs_mark_absent(Inputs *inputs, const char *name, const char *cause);
/* Holds the listing to its promise, that each input and each expected trace is either among `used`,
 * a set of Inputs, or absent. Any other becomes absent. */
void inputs_account(Inputs *inputs, GHashTable *used);
/* Marks each trace absent that lost bytes while it was read. */
void inputs_mark_truncated(Inputs *inputs);
/* Fails with ERROR_USAGE if writing `path` would replace an input. */
bool inputs_check_output(const Inputs *inputs, const char *path, GError **error);
/* Names each absence on stderr. Returns whether there is any. */
bool inputs_report_absent(const Inputs *inputs);
