/* Which cores the findings name, and where each finding shows best. */
#include "merge/report/timeline/stages.h"
#include "merge/verdict/finding.h"

enum { MAX_MOMENTS = 12 };
/* A moment has this much of a step on either side of its own. */
#define MARGIN_SHARE 0.5

static float own_cut_ns(const Remedy *remedy, uint32_t segment)
{
    return remedy->cuts_ns[segment] - remedy->earlier_cuts_ns[segment];
}

static bool is_mended(const Remedy *remedy, const Lane *lane)
{
    for (uint32_t i = lane->first; i < lane->end; i++) {
        if (own_cut_ns(remedy, i) > 0)
            return true;
    }
    return false;
}

/* A straggler's remedy says which of its host's cores are slow. A slow host makes all late. */
static bool is_blamed(const Graph *graph, const Remedy *remedy, const Lane *core)
{
    uint32_t host = graph->traces[core->trace].host;
    return !remedy || is_mended(remedy, core) ||
           (host != INDEX_NONE && is_mended(remedy, &graph->lanes.at[host]));
}

void drawing_name_cores(Drawing *drawing)
{
    const Graph *graph = drawing->graph;
    for (size_t i = 0; i < drawing->verdict->n_findings; i++) {
        const Podprof__Finding *finding = drawing->verdict->findings[i];
        bool is_straggler = finding->kind == KIND(STRAGGLER);
        if (!is_straggler && finding->kind != KIND(STALLED) && finding->kind != KIND(SLOW_LINK))
            continue;
        const Remedy *remedy = is_straggler ? grounds_remedy(drawing->grounds, finding) : NULL;
        g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
        for (size_t trace = 0; trace < finding->n_traces; trace++)
            g_hash_table_add(names, finding->traces[trace]);
        VEC_EACH(core, &drawing->cores) {
            core->is_named |=
                g_hash_table_contains(names, graph->pod->traces.at[core->lane->trace].name) &&
                is_blamed(graph, remedy, core->lane);
        }
    }
}

typedef struct {
    const Lane *lane;
    uint32_t round;
    const Segment *segment; /* the one that loses most */
    double lost_ns;
} Worst;

static Worst weigh_round(const Graph *graph, const Remedy *remedy, const Lane *lane, uint32_t round)
{
    const Point *from = &lane->marks[round], *to = from + 1;
    Worst weight = {lane, round};
    double most_ns = 0;
    for (uint32_t i = from->segment; i <= to->segment; i++) {
        const Segment *segment = &graph->segments.at[i];
        if (own_cut_ns(remedy, i) <= 0)
            continue;
        double lost_ns =
            MIN(own_cut_ns(remedy, i),
                (double)overlap_ns(segment->ready_ns, segment->end_ns, from->time_ns, to->time_ns));
        weight.lost_ns += lost_ns;
        weight.segment = lost_ns > most_ns ? segment : weight.segment;
        most_ns = MAX(most_ns, lost_ns);
    }
    return weight;
}

/* The round of any lane from which the remedy takes most. */
static Worst find_worst(const Graph *graph, const Remedy *remedy)
{
    Worst worst = {0};
    VEC_EACH(lane, &graph->lanes) {
        for (uint32_t round = 0; lane->marks && round < graph->rounds; round++) {
            Worst weight = weigh_round(graph, remedy, lane, round);
            worst = weight.lost_ns > worst.lost_ns ? weight : worst;
        }
    }
    return worst;
}

/* A host's segment shows on its core only while that is idle. */
static Window shown_part(const Graph *graph, const Lane *core, Window cause)
{
    Window idle = {INT64_MAX, INT64_MIN};
    LANE_EACH(segment, graph, core) {
        Window part = {MAX(segment_start_ns(segment), cause.start_ns),
                       MIN(segment->end_ns, cause.end_ns)};
        if (segment_kind(graph, segment) == LABEL(IDLE) && part.start_ns < part.end_ns &&
            (idle.start_ns > idle.end_ns ||
             part.end_ns - part.start_ns > idle.end_ns - idle.start_ns))
            idle = part;
    }
    return idle.start_ns < idle.end_ns ? idle : cause;
}

typedef struct {
    const Lane *core; /* NULL if there is no such moment */
    Window cause, step;
} Place;

static Place place_of_remedy(const Drawing *drawing, const Remedy *remedy)
{
    const Graph *graph = drawing->graph;
    Worst worst = find_worst(graph, remedy);
    if (!worst.segment)
        return (Place){0};
    const Lane *core = drawing->cores.at[drawing->lane_cores[worst.lane - graph->lanes.at]].lane;
    Window cause = {worst.segment->ready_ns, worst.segment->end_ns};
    if (lane_is_host(worst.lane))
        cause = shown_part(graph, core, cause);
    const Point *marks = (core->marks ?: worst.lane->marks) + worst.round;
    return (Place){core, cause, {marks[0].time_ns, marks[1].time_ns}};
}

/* Where the core that stopped first falls silent. */
static Place place_of_stall(const Drawing *drawing)
{
    const Graph *graph = drawing->graph;
    const Stall *stall = &drawing->grounds->stall;
    Place place = {0};
    VEC_EACH(core, &drawing->cores) {
        uint32_t trace = core->lane->trace;
        Window silence = {graph->segments.at[core->lane->end - 1].end_ns,
                          recording_end_ns(graph, trace)};
        int order = place.core ? COMPARE(stall->stopped_first[place.core->trace],
                                         stall->stopped_first[trace])
                                     ?: COMPARE(silence.start_ns, place.cause.start_ns)
                               : -1;
        if (stall->is_silent[trace] && order < 0)
            place = (Place){core->lane, silence};
    }
    int64_t around_ns = 2 * graph->step_ns;
    place.step = (Window){place.cause.start_ns - around_ns, place.cause.start_ns + around_ns};
    return place;
}

void drawing_find_moments(Drawing *drawing)
{
    const Podprof__Verdict *verdict = drawing->verdict;
    for (size_t i = 0; i < MIN(verdict->n_findings + verdict->n_observations, MAX_MOMENTS); i++) {
        const Podprof__Finding *finding = drawing_finding(drawing, i);
        const Remedy *remedy = grounds_remedy(drawing->grounds, finding);
        Place place = remedy                           ? place_of_remedy(drawing, remedy)
                      : finding->kind == KIND(STALLED) ? place_of_stall(drawing)
                                                       : (Place){0};
        if (!place.core)
            continue;
        Window shown = {MIN(place.step.start_ns, place.cause.start_ns),
                        remedy ? MAX(place.step.end_ns, place.cause.end_ns) : place.step.end_ns};
        double margin_ns = MARGIN_SHARE * drawing->graph->step_ns;
        Podprof__PodTimeline__Moment *moment =
            MESSAGE_ADD(drawing->arena, drawing->out, moments, podprof__pod_timeline__moment);
        moment->finding = i;
        moment->start_ms = (shown.start_ns - margin_ns) * MS_PER_NS;
        moment->end_ms = (shown.end_ns + margin_ns) * MS_PER_NS;
        moment->core = drawing->lane_cores[place.core - drawing->graph->lanes.at];
        moment->cause_start_ms = place.cause.start_ns * MS_PER_NS;
        moment->cause_end_ms = place.cause.end_ns * MS_PER_NS;
        drawing->cores.at[moment->core].is_drawn = true;
    }
}
