/* The breakdown of steps where work overlaps, as on CPUs and GPUs. Each moment goes to the highest
 * kind of work that is under way on the core or its host, and what is left is unknown time. */
#pragma once

#include "merge/summary/summarizer.h"
#include "merge/summary/work.h"

/* The host's flattened work in each group. The caller frees it with works_free(). */
Work *sweep_host_work(const Summarizer *summarizer);

/* Adds the step to `core` if it is well formed: if the core computes or communicates in it.
 * `device` is NULL on CPUs. */
void sweep_step(Summarizer *summarizer, Podprof__Core *core, uint32_t group, Span span,
                const Work *host, const Work *device);
