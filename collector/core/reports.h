/* Following a trace on its worker: ordering the start, asking how far it is, and taking the
 * reports. A trace that the worker has spooled goes on to intake.h. */
#pragma once

#include "collector/core/run.h"

/* Whether the worker has nothing more to do for the trace, and waits for a receipt. */
bool report_is_final(const TraceReport *report);
/* Whether the trace still occupies its target. */
bool reports_say_recording(const RunTrace *trace);

void reports_take(RunTrace *trace, const TraceReport *report);
/* Repeats what got no answer, and notices a host that is lost. */
void reports_advance(RunTrace *trace, int64_t now);
