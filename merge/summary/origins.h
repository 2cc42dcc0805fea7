/* An event's named scope and source line, from the trace's HLO or else from its stats. Each call
 * decodes stats and walks a stack, so ask for the few ops that matter, and not for every event.
 * The texts are in summarizer->arena. */
#pragma once

#include "merge/summary/summarizer.h"

/* For any event of `plane`. What is no op has empty texts. */
OpOrigin event_origin(const Summarizer *summarizer, const Plane *plane, const Event *event);

/* One kernel may serve many ops. This is the origin of the op that takes most of the kernel's time,
 * or else what all of them share. */
OpOrigin kernel_origin(const Summarizer *summarizer, const Plane *plane, const GpuUses *uses,
                       uint32_t type);
