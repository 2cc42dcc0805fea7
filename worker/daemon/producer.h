/* Produces the spool's files, which is the slow part of WorkerIo: calls to targets, the host's
 * load, and `podprof summarize`. */
#pragma once

#include "net/loop.h"
#include "worker/daemon/spool.h"

typedef struct Producer Producer;

/* Hands each result to `worker`, then activates `wake`. It borrows all of these. */
Producer *producer_new(Loop *loop, Worker *worker, LoopEvent *wake, const WorkerConfig *config,
                       const Spool *spool, int64_t child_memory_bytes, GError **error);
void producer_free(Producer *producer);

void producer_probe(Producer *producer, size_t target);
void producer_prepare(Producer *producer);
void producer_record(Producer *producer, size_t target, const TraceId *id,
                     const TargetRequest *request);
void producer_end(Producer *producer, bool discard);
void producer_summarize(Producer *producer, const TraceId *id);
