/* The collector's logic, as a state machine. It is handed messages and results, and acts only
 * through CollectorIo, so that the daemon and the simulation run the same code.
 *
 * Each part calls only those below it, and a capture passes through them from the top:
 *
 *   collector          sorts messages, and ticks; `service` takes those of other protocols
 *   capture, plan      wait for the hosts, have them prepare, and write the first manifest
 *   runs               finds the run that a message is about
 *   requests           gives operators progress and the result
 *   finish             merges, sets the run's state, and runs the hook
 *   reports            orders the start, and follows each trace on its worker
 *   intake             pulls the files
 *   record             notes a trace as arrived or missing
 *   run                holds the manifest, and saves it
 *   registry, credit   know the hosts, and share out the upload budget
 *   env                reaches CollectorIo */
#pragma once

#include "collector/core/io.h"
#include "collector/core/job_metrics.h"

typedef struct Collector Collector;

/* Where a message came from, and what its key allows. */
typedef struct {
    PeerId id;
    bool may_work, may_operate;
} Sender;

Collector *collector_new(const CollectorConfig *config, const CollectorIo *io, void *context);
/* Saves what has changed. No result may be handed in afterwards. */
void collector_free(Collector *collector);

/* Whether an earlier process left work to do on this run, and taking that up. */
bool manifest_is_unfinished(const Manifest *manifest);
void collector_resume(Collector *collector, const char *run);

/* Deletes a run, unless it is in progress. */
bool collector_remove_run(Collector *collector, const char *run, GError **error);

void collector_receive(Collector *collector, Sender from, const void *data, size_t size);

/* The results of CollectorIo's slow functions. */
void collector_saved(void *ticket, const char *problem); /* NULL if it was */
void collector_worked_aside(void *ticket);
void collector_committed(void *ticket, CommitOutcome outcome, const char *problem);
void collector_merged(void *ticket, const MergeResult *result);
void collector_hook_ended(void *ticket);
void collector_reply(Collector *collector, Requester to, Podprof__Reply *reply);

/* Does what is due. Cheap when nothing is: call it after any of the above, and again at the steady
 * time that it gives. */
int64_t collector_advance(Collector *collector);

/* The hosts of `job`, or of all jobs for "", in order, and the counters. */
Podprof__PodStatus *collector_status(const Collector *collector, Arena *arena, const char *job);
void collector_measure_jobs(const Collector *collector, JobMetrics *metrics);
/* Whether a run or an incident is unfinished. */
bool collector_is_busy(const Collector *collector);
/* The bytes that workers have been asked for, and that are not yet written. */
int64_t collector_credit_out(const Collector *collector);
