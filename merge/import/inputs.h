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
    const Podprof__Manifest *manifest; /* of the first run given, or NULL */
} Inputs;

/* Each path is a trace, a summary, a run directory, a log directory (its newest run) or a folder
 * of traces. Paths that lead nowhere become absences; it fails only if nothing else is left. */
Inputs *inputs_find(char *const *paths, size_t count, GError **error);
void inputs_free(Inputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inputs, inputs_free)

/* Records, once per name, that the results lack a trace. That makes the exit code 3. */
void inputs_mark_absent(Inputs *inputs, const char *name, const char *cause);
/* Names each absence on stderr. Returns whether there is any. */
bool inputs_report_absent(const Inputs *inputs);
