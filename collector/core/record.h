/* What becomes of a trace, as its record in the manifest tells it. */
#pragma once

#include "collector/core/run.h"

/* A part is verified and durable. */
void record_arrived(RunTrace *trace, Part part);
/* The run may end without the trace, which is still taken if it comes. */
void record_stall(RunTrace *trace, const char *cause);
/* The trace will not come. */
void record_give_up(RunTrace *trace, const char *cause);
/* The raw trace is wanted after all, if it may still exist. */
void record_want_raw(RunTrace *trace);
