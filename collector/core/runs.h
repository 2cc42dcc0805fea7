/* The runs that are in memory. Messages about a run come here, and go on to its parts; a run that
 * is only on the disk is opened first. */
#pragma once

#include "collector/core/run.h"

typedef struct Runs Runs;

Runs *runs_new(Registry *registry, Credit *credit);
void runs_free(Runs *runs);

/* Makes a run of a prepared capture, to begin after `lead`. Takes the arena, which holds the
 * manifest. */
void runs_start(Runs *runs, Arena *arena, Manifest *manifest, Requester requester,
                const CaptureRequest *request, int64_t lead);
/* Gives up a run of that name that was deleted from the disk. False while it may still write. */
bool runs_free_name(Runs *runs, const char *name);
bool runs_remove(Runs *runs, const char *name, GError **error);
/* Brings a run into memory, where it stays for as long as it has work. */
bool runs_open(Runs *runs, const char *name, GError **error);

/* Takes the repeat of a capture's request. False if that capture has no run. */
bool runs_take_capture(Runs *runs, Requester requester, const CaptureRequest *request);
void runs_take_fetch(Runs *runs, Requester requester, const Podprof__FetchRequest *fetch);
void runs_take_removal(Runs *runs, Requester requester, const char *name);
void runs_take_report(Runs *runs, Host *host, const TraceReport *report);
void runs_take_chunk(Runs *runs, Host *host, const Podprof__Chunk *chunk);
void runs_merged(void *ticket, const MergeResult *result);
void runs_hook_ended(void *ticket);
void runs_advance(Runs *runs);

/* A trace that is being recorded on one of `hosts`, whose keys are of type Host; or NULL. */
const RunTrace *runs_find_recording(const Runs *runs, GHashTable *hosts);
unsigned runs_count_capturing(const Runs *runs);
