/* A run in memory: its manifest, and the traces that it waits for.
 *
 * The manifest is all that outlives the process. It is saved before the start is ordered, before
 * each merge, and before any worker is told that it may delete a trace. */
#pragma once

#include "collector/core/credit.h"
#include "collector/core/registry.h"

typedef struct Run Run;

/* One target's trace, from the order to record it until it is stored or named as missing. */
typedef struct {
    Run *run;
    Host *host;
    TraceRecord *record;
    TraceId id;
    /* The run ends without it, and its record says why. It is still taken if it comes. */
    bool stalled;
    bool receipt_due;       /* once the manifest is saved */
    bool receipt_with_save; /* once the save that is under way has ended */

    /* What its worker has reported: reports.h. */
    Podprof__TraceReport__Stage stage;
    TraceReport *offer; /* the report that said SPOOLED */
    bool acknowledged, host_was_lost;
    PeerId peer; /* the connection that it was last asked on */
    int64_t next_question;

    /* Its upload: intake.h. */
    Transfer transfer;
    int64_t retry_at;
    int damaged_copies[2]; /* by Part */
} RunTrace;

struct Run {
    CollectorEnv *env;
    Credit *credit;
    Arena *arena;
    Manifest *manifest;
    RunTrace *traces; /* one for each record */
    GHashTable *by_target;
    size_t host_count;
    Podprof__Start *start; /* NULL if an earlier process gave the order */
    int64_t started_at, window_ends, changed_at;
    int64_t lead; /* not 0 while the start waits for the first save */
    bool ending_early, cancelled;

    bool unsaved, saving;
    /* Its directory is gone or is another run's, so nothing may touch that any more. */
    bool deleted;
    int64_t next_save;
    char *save_problem; /* NULL unless the last save failed */
    int commits_running;
    /* A change that calls for a merge is not on the disk yet; the save under way has them all. */
    bool merge_needs_save, saving_for_merge;
    bool changed_since_merge, changed_since_hook; /* since each was last started */
};

#define EACH_TRACE(trace, run)                                                                     \
    for (RunTrace *trace = (run)->traces; trace != (run)->traces + (run)->manifest->n_traces;      \
         trace++)

/* Takes the arena, which holds the manifest. */
Run *run_new(Registry *registry, Credit *credit, Arena *arena, Manifest *manifest);
/* Saves and closes it, or removes it from the disk if it is not to be kept. */
void run_free(Run *run);
/* Saves the manifest, and then sets the window to begin after `lead`. A failure cancels the run. */
void run_start(Run *run, const CaptureRequest *request, int64_t lead);
/* Closes it, and ends its uploads. */
void run_mark_deleted(Run *run);

/* NULL if there is none. */
RunTrace *run_find_trace(const Run *run, const Host *host, const char *label);
/* False for a sample, and for a run that was cancelled. */
bool run_is_kept(const Run *run);

/* The manifest has changed; in the second, so that the results are out of date. */
void run_changed(Run *run);
void run_needs_merge(Run *run);
/* Begins to save the manifest if it has changed, unless a save is under way. */
void run_save(Run *run);
/* Takes the result, and sends the receipts that waited for it. */
void run_saved(Run *run, const char *problem);
bool run_is_saved(const Run *run);

/* Tells the worker what it may do with a trace, if the run no longer waits for that. */
void run_send_receipt(RunTrace *trace);
