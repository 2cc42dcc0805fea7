/* How a trace's lines and events are named and described on a timeline. The export and `view`
 * share this, so that they show the same. */
#pragma once

#include "merge/tools/timeline/op_origins.h"

typedef VEC(Stat) SliceArgs;

/* Gives XLA's ops on CPUs their whole length. Call it once, before reading any event. */
void slices_prepare(Trace *trace);

/* These borrow from the trace, or are in `arena`. */
const char *slices_line_name(const Line *line, Arena *arena);
const char *slice_name(const Trace *trace, const Plane *plane, const Event *event, Arena *arena);

/* Replaces `args`, which borrow from the trace. */
void slice_list_args(OpOrigins *origins, const Plane *plane, const Event *event, SliceArgs *args);
