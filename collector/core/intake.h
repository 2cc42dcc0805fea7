/* Pulling a trace's files from its worker, chunk by chunk, the summary first. */
#pragma once

#include "collector/core/run.h"

/* Begins, repeats or gives up the transfer of a trace that is on offer, and queues it for credit.
 */
void intake_advance(RunTrace *trace, int64_t now);
/* Asks for as many chunks as the credit allows. */
void intake_pull(Credit *credit, int64_t now);
void intake_take_chunk(RunTrace *trace, const Podprof__Chunk *chunk);
/* The result of CollectorIo.commit, whose ticket is the trace. */
void intake_committed(RunTrace *trace, CommitOutcome outcome, const char *problem);
