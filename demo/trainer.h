/* One rank of the demo's job: a two-layer network that learns a function by data-parallel SGD. */
#pragma once

#include "demo/all_reduce.h"
#include "tracer/tracer.h"

/* Trains until a peer goes away. The Map stage of its input takes `input_delay_us` longer for each
 * batch, as it would over slow storage. */
void trainer_run(PodprofTracer *tracer, const Tree *tree, int rank, int64_t input_delay_us);
