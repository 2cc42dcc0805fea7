#include "merge/verdict/budget.h"

#include "proto/message.h"

BudgetPart budget_part_of(const Graph *graph, const Segment *segment)
{
    switch (segment_kind(graph, segment)) {
    case LABEL(WORK):
        return segment->in_pause ? PART_OTHER_PROGRAMS : PART_COMPUTE;
    case LABEL(MEETING):
        return segment->in_pause ? PART_OTHER_PROGRAMS : PART_COMMUNICATION;
    case LABEL(INPUT):
    case LABEL(COPY):
        return PART_INPUT;
    case LABEL(COMPILE):
        return PART_COMPILE;
    /* A host that waits for an idle core waits for something that was not traced. */
    case LABEL(WAIT):
    case LABEL(IDLE):
    case LABEL(UNKNOWN):
        return PART_UNKNOWN;
    default:
        return PART_HOST;
    }
}

static void charge_to_host(const Graph *graph, uint32_t host, Window idle, Budget *budget)
{
    int64_t rest_ns = idle.end_ns - idle.start_ns;
    if (host != INDEX_NONE) {
        const Lane *lane = &graph->lanes.at[host];
        uint32_t i = MAX(graph_point_at(graph, host, idle.start_ns).segment, lane->first + 1);
        for (; i < lane->end && graph->segments.at[i - 1].end_ns < idle.end_ns; i++) {
            const Segment *segment = &graph->segments.at[i];
            int64_t time_ns =
                overlap_ns(segment_start_ns(segment), segment->end_ns, idle.start_ns, idle.end_ns);
            budget->shares[budget_part_of(graph, segment)] += time_ns;
            budget->label_shares[segment->label] += time_ns;
            rest_ns -= time_ns;
        }
    }
    budget->shares[PART_UNKNOWN] += rest_ns;
}

/* Where the host launches each kernel itself, their gaps are its doing unless it is waiting. Only
 * their sum is known, so it is spread over all that the host did during that work. */
static void charge_gaps(const Graph *graph, uint32_t host, const Segment *gaps, int64_t gaps_ns,
                        Budget *budget)
{
    const Lane *lane = &graph->lanes.at[host];
    Window work = {segment_start_ns(gaps - 1), gaps->end_ns};
    uint32_t i = MAX(graph_point_at(graph, host, work.start_ns).segment, lane->first + 1);
    for (; i < lane->end && graph->segments.at[i - 1].end_ns < work.end_ns; i++) {
        const Segment *segment = &graph->segments.at[i];
        budget->label_shares[segment->label] +=
            (double)gaps_ns *
            overlap_ns(segment->ready_ns, segment->end_ns, work.start_ns, work.end_ns) /
            (work.end_ns - work.start_ns);
    }
}

static void charge_core(const Graph *graph, const Lane *lane, Window window, bool is_stalled,
                        Budget *budget)
{
    uint32_t host = graph->traces[lane->trace].host;
    LANE_EACH(segment, graph, lane) {
        Window part = {MAX(segment_start_ns(segment), window.start_ns),
                       MIN(segment->end_ns, window.end_ns)};
        if (part.start_ns >= part.end_ns)
            continue;
        if (segment_kind(graph, segment) == LABEL(IDLE)) {
            charge_to_host(graph, host, part, budget);
            continue;
        }
        int64_t own_ns = overlap_ns(segment->ready_ns, segment->end_ns, part.start_ns, part.end_ns);
        budget->shares[PART_WAITING] += part.end_ns - part.start_ns - own_ns;
        budget->shares[budget_part_of(graph, segment)] += own_ns;
        budget->label_shares[segment->label] += own_ns;
        if (segment_kind(graph, segment) == LABEL(GAPS) && host != INDEX_NONE &&
            graph->traces[lane->trace].ledger->links_are_recorded &&
            segment - 1 > graph->segments.at + lane->first)
            charge_gaps(graph, host, segment, own_ns, budget);
    }
    Window rest = {CLAMP(graph->segments.at[lane->end - 1].end_ns, window.start_ns, window.end_ns),
                   window.end_ns};
    if (is_stalled)
        budget->shares[PART_STALLED] += rest.end_ns - rest.start_ns;
    else
        charge_to_host(graph, host, rest, budget);
}

Window budget_trace_window(const Graph *graph, const Stall *stall, uint32_t trace)
{
    Window window = {INT64_MAX, INT64_MIN};
    for (uint32_t i = graph->traces[trace].first_core; i < graph->traces[trace].end_core; i++) {
        const Lane *lane = &graph->lanes.at[i];
        const Segment *first = &graph->segments.at[lane->first];
        first += lane->end - lane->first > 1 && segment_kind(graph, first + 1) == LABEL(IDLE);
        window.start_ns = MIN(window.start_ns, first->end_ns);
        window.end_ns = MAX(window.end_ns, graph->segments.at[lane->end - 1].end_ns);
    }
    if (stall->is_silent[trace])
        window.end_ns = MAX(window.end_ns, recording_end_ns(graph, trace));
    return window;
}

bool budget_common_window(const Graph *graph, const Stall *stall, Window *window)
{
    Window common = {INT64_MIN, INT64_MAX};
    int64_t shortest_ns = INT64_MAX;
    for (uint32_t trace = 0; trace < graph->pod->traces.count; trace++) {
        Window own = budget_trace_window(graph, stall, trace);
        if (own.start_ns >= own.end_ns)
            continue;
        common = (Window){MAX(common.start_ns, own.start_ns), MIN(common.end_ns, own.end_ns)};
        shortest_ns = MIN(shortest_ns, own.end_ns - own.start_ns);
    }
    *window = common;
    return common.end_ns - common.start_ns >= shortest_ns / 2;
}

Budget budget_measure(const Graph *graph, const Stall *stall, Arena *arena)
{
    Budget budget = {.label_shares = arena_array(arena, double, graph->labels.count)};
    Window common;
    bool overlap = budget_common_window(graph, stall, &common);
    VEC_EACH(lane, &graph->lanes) {
        Window own = budget_trace_window(graph, stall, lane->trace);
        if (!lane_is_host(lane) && own.start_ns < own.end_ns)
            charge_core(graph, lane, overlap ? common : own, stall->is_silent[lane->trace],
                        &budget);
    }
    double total_ns = 0;
    for (BudgetPart part = 0; part < PART_COUNT; part++)
        total_ns += budget.shares[part];
    if (total_ns <= 0)
        total_ns = budget.shares[PART_UNKNOWN] = 1;
    for (BudgetPart part = 0; part < PART_COUNT; part++)
        budget.shares[part] /= total_ns;
    for (size_t label = 0; label < graph->labels.count; label++)
        budget.label_shares[label] /= total_ns;
    return budget;
}

/* The message's fields are in the order of the parts. */
const char *budget_part_name(BudgetPart part)
{
    return podprof__budget__descriptor.fields[part].name;
}

Podprof__Budget *budget_message(const Budget *budget, Arena *arena)
{
    Podprof__Budget *message = MESSAGE_NEW(arena, podprof__budget);
    for (BudgetPart part = 0; part < PART_COUNT; part++)
        G_STRUCT_MEMBER(double, message, podprof__budget__descriptor.fields[part].offset) =
            budget->shares[part];
    return message;
}

double budget_message_share(const Podprof__Budget *message, BudgetPart part)
{
    return G_STRUCT_MEMBER(double, message, podprof__budget__descriptor.fields[part].offset);
}
