/* Tells a pipeline's stage that was given more layers from one that is slower at the same work. */
#pragma once

#include "merge/verdict/graph/graph.h"

/* Whether both cores are stages, and further calls of the model's own ops explain most of the
 * `extra_ns` that the lane takes in a step. */
bool stage_has_more_work(const Graph *graph, const Lane *lane, const Lane *model, double extra_ns);
