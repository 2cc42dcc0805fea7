/* The stages of graph_build(), in order. */
#pragma once

#include "merge/verdict/graph/graph.h"

void graph_mark_rounds(Graph *graph);
void graph_link_collectives(Graph *graph);
void graph_link_hosts(Graph *graph);
/* Clocks are not exact, so links may form a circle. Cuts those that would hold up a replay. */
void graph_cut_circles(Graph *graph);
void graph_find_pauses(Graph *graph);

/* Also sets the segment's `ready_ns`. */
void segment_await(const Graph *graph, Segment *segment, uint32_t first_point, uint32_t count);
/* A moment in a wait may come as early as the wait's start, so this gives that start instead. */
Point graph_point_before_wait(const Graph *graph, uint32_t lane, int64_t time_ns);
