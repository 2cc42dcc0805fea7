#pragma once

#include "merge/trace/trace.h"

/* Decodes every line's events into trace->events. The lines must have their ranges and
 * timestamps, and the types their meanings. With `fold_ends`, a line may end up shorter than its
 * range was. False if an event is malformed. */
bool events_read(Trace *trace, bool fold_ends);
