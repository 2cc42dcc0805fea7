/* Finding the HLO modules in a trace, wherever the recorders since 2020 have put them. */
#pragma once

#include "merge/trace/trace.h"

/* Appends to trace->modules. `plane` is /host:metadata. */
void trace_find_modules(Trace *trace, const Plane *plane);
