/* Builds the graph, says what stands in the way of an answer, and runs the detectors. */
#include "merge/verdict/verdict.h"

#include <math.h>

#include "common/statistics.h"
#include "common/text.h"
#include "merge/verdict/detectors/detector.h"
#include "merge/verdict/host_evidence.h"
#include "merge/verdict/matches.h"
#include "merge/verdict/sentences.h"
#include "proto/message.h"

enum { VERDICT_FORMAT = 1, MIN_ROUNDS = 3 };
/* A job is not called healthy if more of its window than this is unexplained. */
#define MAX_UNKNOWN_SHARE 0.10

/* Stragglers come before what all hosts lose, which is priced with them mended. */
static const Detector *const detectors[] = {
    &stalled_detector,     &straggler_detector, &slow_link_detector, &communication_bound_detector,
    &input_bound_detector, &overhead_detector,
};

static void describe_steps(const Graph *graph, Podprof__Verdict *out)
{
    const Pod *pod = graph->pod;
    double total_ps = 0, count = 0;
    VEC_EACH(core, &pod->cores) {
        const Podprof__Profile *profile = pod->traces.at[core->trace].profile;
        if (!core->data->n_steps || core->data->is_sparse_core)
            continue;
        for (size_t i = 0; i < core->data->n_steps; i++)
            total_ps += core->data->steps[i]->duration_ps;
        count += core->data->n_steps;
        out->steps = MAX(out->steps, profile->n_steps);
        out->steps_inferred |= profile->step_source == PODPROF__PROFILE__STEP_SOURCE__INFERRED;
    }
    /* The rounds are then the runs of the program in which the hosts meet. */
    if (graph->rounds && !graph->round_steps && !graph->is_coarse) {
        out->steps = graph->rounds;
        out->steps_inferred = true;
    }
    double step_ns = graph->rounds ? graph->step_ns : total_ps / MAX(count, 1) / PS_PER_NS;
    out->step_time_ms = out->steps ? step_ns / NS_PER_MS : 0;
    out->steps_paired_by = (char *)pairing_name(pod->step_pairing);
}

/* What makes the ledgers themselves untrue, or "". A host that lost events seems to wait less,
 * which is just how a straggler looks. */
static char *find_damage(const Graph *graph, Arena *arena)
{
    const Pod *pod = graph->pod;
    for (size_t i = 0; i < pod->traces.count; i++) {
        if (graph->traces[i].ledger->events_dropped)
            return arena_printf(arena,
                                "the profiler of %s dropped events; capture a shorter window, or "
                                "raise its limits with --option",
                                pod->traces.at[i].name);
    }
    for (size_t i = 0; i < pod->traces.count && !graph->lanes.count; i++) {
        if (graph->traces[i].ledger->cut_short)
            return arena_printf(arena, "the trace of %s is cut short; copy or capture it again",
                                pod->traces.at[i].name);
        if (graph->traces[i].ledger->device_missing)
            return arena_printf(arena,
                                "%s launches work on a device, but its trace has nothing from the "
                                "device; capture with the device tracer on, and no other profiler",
                                pod->traces.at[i].name);
    }
    return "";
}

static char *find_obstacle(const Graph *graph, Arena *arena)
{
    size_t cores = 0;
    VEC_EACH(lane, &graph->lanes)
        cores += lane->marks && !lane_is_host(lane);
    if (graph->pod->cores.count < 2 && cores < 2)
        return "there is only one host or device, and nothing to compare it with";
    uint32_t rounds = cores < 2 ? 0 : graph->rounds;
    if (rounds >= MIN_ROUNDS)
        return "";
    if (!graph->pod->steps.count && !graph->is_coupled)
        return "there are no steps or collectives to compare";
    return arena_printf(arena,
                        "%u whole step%s can be compared, and it takes %d; capture for longer, as "
                        "with `podprof capture --steps 10`",
                        rounds, plural(rounds), MIN_ROUNDS);
}

static bool has_rounds(const Graph *graph, uint32_t trace)
{
    bool any = false;
    for (uint32_t i = graph->traces[trace].first_core; i < graph->traces[trace].end_core; i++)
        any |= graph->lanes.at[i].marks != NULL;
    return any;
}

static void list_missing(const Graph *graph, Podprof__Verdict *out, Arena *arena)
{
    const Pod *pod = graph->pod;
    VEC_EACH(absence, &pod->inputs->absent)
        MESSAGE_APPEND(arena, out, missing, absence->name);
    if (pod->absent_ranks)
        MESSAGE_APPEND(arena, out, missing, pod->absent_ranks);
    for (uint32_t i = 0; i < pod->traces.count && !out->cannot_tell[0]; i++) {
        if (!has_rounds(graph, i))
            MESSAGE_APPEND(arena, out, missing, pod->traces.at[i].name);
    }
}

/* The share of the rounds by which they outlast the median one. */
static double share_in_long_rounds(const Graph *graph)
{
    VEC_EACH(lane, &graph->lanes) {
        if (!lane->marks || lane_is_host(lane) || graph->rounds < MIN_ROUNDS ||
            !lane_keeps_pace(graph, lane))
            continue;
        g_autofree double *lengths_ns = g_new(double, graph->rounds);
        for (uint32_t i = 0; i < graph->rounds; i++)
            lengths_ns[i] = lane->marks[i + 1].time_ns - lane->marks[i].time_ns;
        return 1 - median_in_place(lengths_ns, graph->rounds) / graph->step_ns;
    }
    return 0;
}

static void doubt_long_rounds(const Analysis *analysis)
{
    Podprof__Verdict *out = analysis->out;
    double share = share_in_long_rounds(analysis->graph);
    if (!out->n_findings && !out->n_observations && share >= 2 * out->min_effect)
        MESSAGE_APPEND(analysis->arena, out, doubts,
                       arena_printf(analysis->arena,
                                    "Some steps are much longer than the rest, which takes %.0f%% "
                                    "of the time. They may hold an evaluation; see `podprof tool "
                                    "trace_viewer`.",
                                    100 * share));
}

static void list_doubts(const Analysis *analysis)
{
    Podprof__Verdict *out = analysis->out;
    Arena *arena = analysis->arena;
    double unknown = analysis->budget.shares[PART_UNKNOWN];
    if (analysis->graph->is_coarse)
        MESSAGE_APPEND(arena, out, doubts,
                       "Some summaries are from an earlier podprof and have no raw trace, so this "
                       "verdict is coarse: it finds a slow host, but not what all hosts lose.");
    else if (unknown > MAX_UNKNOWN_SHARE && analysis->graph->lanes.count)
        MESSAGE_APPEND(arena, out, doubts,
                       arena_printf(arena,
                                    "The traces do not explain %.0f%% of the window, in which "
                                    "devices were idle; capture with the host tracer on.",
                                    100 * unknown));
}

static void list_lateness(const Graph *graph, uint32_t round, double *by_trace_ps)
{
    g_autofree double *work_ns = g_new(double, graph->lanes.count),
                      *sorted = g_new(double, graph->lanes.count);
    size_t count = 0;
    VEC_EACH(lane, &graph->lanes) {
        if (!lane->marks || lane_is_host(lane))
            continue;
        const Point *from = &lane->marks[round], *to = from + 1;
        double *own_ns = &work_ns[lane - graph->lanes.at];
        *own_ns = to->time_ns - from->time_ns;
        for (uint32_t i = MAX(from->segment, lane->first + 1); i <= to->segment; i++) {
            const Segment *segment = &graph->segments.at[i];
            if (segment_kind(graph, segment) == (graph->is_coupled ? LABEL(MEETING) : LABEL(IDLE)))
                *own_ns -= overlap_ns(segment_start_ns(segment), segment->end_ns, from->time_ns,
                                      to->time_ns);
        }
        sorted[count++] = *own_ns;
    }
    SORT(sorted, count, compare_doubles);
    VEC_EACH(lane, &graph->lanes) {
        if (!lane->marks || lane_is_host(lane) || count < 2)
            continue;
        double own_ns = work_ns[lane - graph->lanes.at];
        by_trace_ps[lane->trace] =
            fmax(by_trace_ps[lane->trace],
                 (own_ns - median_of_others(sorted, count, own_ns)) * PS_PER_NS);
    }
}

static double **lateness_by_step(const Graph *graph, Arena *arena)
{
    size_t traces = graph->pod->traces.count;
    double **table = arena_array(arena, double *, graph->pod->steps.count);
    for (uint32_t round = 0; graph->round_steps && round < graph->rounds; round++) {
        double *row = table[graph->round_steps[round]] = arena_array(arena, double, traces);
        for (size_t i = 0; i < traces; i++)
            row[i] = NAN;
        list_lateness(graph, round, row);
    }
    return table;
}

static const char *first_trace(const Podprof__Finding *finding)
{
    return finding->n_traces ? finding->traces[0] : "";
}

/* A job that has stopped has no use for a faster step. */
static int costliest_first(const void *left, const void *right)
{
    const Podprof__Finding *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->kind == KIND(STALLED), a->kind == KIND(STALLED)) ?: COMPARE(b->cost_ms_per_step, a->cost_ms_per_step) ?: COMPARE(a->kind, b->kind) ?: text_compare_natural(first_trace(a), first_trace(b)) ?: strcmp(a->cause, b->cause);
}

static void run_detectors(Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    analysis->straggler_cuts_ns = grounds_new_cuts(analysis->grounds);
    bool can_compare = !analysis->out->cannot_tell[0];
    for (size_t i = 0; i < G_N_ELEMENTS(detectors); i++) {
        if ((graph->rounds || !detectors[i]->needs_rounds) &&
            (can_compare || !detectors[i]->compares_hosts))
            detectors[i]->detect(analysis);
    }
    SORT(analysis->out->findings, analysis->out->n_findings, costliest_first);
    SORT(analysis->out->observations, analysis->out->n_observations, costliest_first);
}

Verdict verdict_reach_with_grounds(const Pod *pod, double min_effect, Arena *arena,
                                   Grounds *grounds)
{
    Graph *graph = graph_build(pod, arena);
    *grounds = (Grounds){arena_new(), graph, stall_find(graph, arena)};
    Podprof__Verdict *out = MESSAGE_NEW(arena, podprof__verdict);
    Analysis analysis = {graph, arena, grounds->stall, .out = out, .grounds = grounds};
    analysis.budget = budget_measure(graph, &analysis.stall, arena);
    out->format = VERDICT_FORMAT;
    out->min_effect = min_effect;
    out->collectives = matches_describe(pod, arena);
    out->budget = budget_message(&analysis.budget, arena);
    char *damage = find_damage(graph, arena);
    out->cannot_tell = damage[0] ? damage : find_obstacle(graph, arena);
    describe_steps(graph, out);
    list_missing(graph, out, arena);
    if (!damage[0])
        run_detectors(&analysis);
    list_doubts(&analysis);
    doubt_long_rounds(&analysis);
    host_evidence_add(out, pod, arena);
    sentences_write(out, arena);
    return (Verdict){out, lateness_by_step(graph, arena)};
}

Verdict verdict_reach(const Pod *pod, double min_effect, Arena *arena)
{
    g_auto(Grounds) grounds = {0};
    return verdict_reach_with_grounds(pod, min_effect, arena, &grounds);
}
