/* Where the cores' time went, in the window in which all hosts were recording. */
#pragma once

#include "merge/verdict/graph/graph.h"
#include "merge/verdict/stall.h"
#include "proto/podprof/verdict.pb-c.h"

typedef enum {
    PART_COMPUTE,
    PART_COMMUNICATION,
    PART_WAITING,
    PART_INPUT,
    PART_COMPILE,
    PART_OTHER_PROGRAMS,
    PART_HOST,
    PART_STALLED,
    PART_UNKNOWN,
    PART_COUNT,
} BudgetPart;

typedef struct {
    double shares[PART_COUNT]; /* they sum to 1 */
    /* By label, as shares too: a core's own time, or the time that cores were idle for a host's. */
    double *label_shares;
} Budget;

Budget budget_measure(const Graph *graph, const Stall *stall, Arena *arena);

typedef struct {
    int64_t start_ns, end_ns;
} Window;

/* An event that crosses the window's edge is lost, so silence there is trimmed. */
Window budget_trace_window(const Graph *graph, const Stall *stall, uint32_t trace);
/* False for traces that were taken at different times, which are each counted over their own. */
bool budget_common_window(const Graph *graph, const Stall *stall, Window *window);
/* What a core's own time in the segment counts as, or its idle time during a host's segment. */
BudgetPart budget_part_of(const Graph *graph, const Segment *segment);

/* As in verdict.json. */
const char *budget_part_name(BudgetPart part);
Podprof__Budget *budget_message(const Budget *budget, Arena *arena);
double budget_message_share(const Podprof__Budget *message, BudgetPart part);
