#pragma once

#include "merge/trace/trace.h"

/* Decodes every line's events into trace->events. The lines must have their ranges and
 * timestamps. False if an event is malformed. */
bool events_read(Trace *trace);
