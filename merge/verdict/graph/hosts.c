/* Links each host's thread with its cores: it waits for their runs, and they for its launches. */
#include "merge/verdict/graph/stages.h"

/* A wait ends this soon after the run that it waited for. */
#define WAKE_UP_SHARE 0.05
enum { WAKE_UP_NS = 500000 };
/* A launch that takes this share of a step is held up by a full queue. */
#define LONG_SHARE 0.05

static bool ends_run(const Graph *graph, const Lane *lane, const Segment *segment)
{
    return kind_runs_program(segment_kind(graph, segment)) &&
           (segment + 1 == graph->segments.at + lane->end ||
            !kind_runs_program(segment_kind(graph, segment + 1)));
}

/* The core's last end of a run during the host's segment. False if there is none. */
static bool find_run_end(const Graph *graph, uint32_t core, const Segment *during, Point *found)
{
    const Lane *lane = &graph->lanes.at[core];
    uint32_t i = graph_point_at(graph, core, during->end_ns + 1).segment;
    for (; i > lane->first && graph->segments.at[i].end_ns > segment_start_ns(during); i--) {
        const Segment *segment = &graph->segments.at[i];
        if (segment->end_ns <= during->end_ns && ends_run(graph, lane, segment)) {
            *found = (Point){segment->end_ns, core, i};
            return true;
        }
    }
    return false;
}

static bool wakes_after(const Segment *segment, Point run_end)
{
    double length_ns = segment->end_ns - segment_start_ns(segment);
    return segment->end_ns - run_end.time_ns <=
           MIN(MAX(WAKE_UP_NS, WAKE_UP_SHARE * length_ns), length_ns / 2);
}

static bool ends_with_a_run(const Graph *graph, const TraceLanes *trace, const Segment *segment)
{
    Point end;
    for (uint32_t core = trace->first_core; core < trace->end_core; core++) {
        if (find_run_end(graph, core, segment, &end) && wakes_after(segment, end))
            return true;
    }
    return false;
}

/* How much of a label's time is in segments that end with a run, and how much in all. */
typedef struct {
    double with_run_ns, all_ns;
} Votes;

typedef struct {
    Graph *graph;
    const TraceLanes *trace;
    Votes *votes;     /* by label; zero between traces */
    bool marks_waits; /* whether the framework records its waits */
} Linker;

/* User code can wait for a result, as in float(loss), without any event that says so. */
static bool may_wait(const Linker *linker, const Segment *segment)
{
    const Votes *votes = &linker->votes[segment->label];
    LabelKind kind = segment_kind(linker->graph, segment);
    if (linker->trace->ledger->links_are_recorded)
        return kind == LABEL(WAIT) || kind == LABEL(UNKNOWN);
    switch (kind) {
    case LABEL(UNKNOWN): /* a wait that began before the window leaves no event */
    case LABEL(WAIT):
    case LABEL(DISPATCH):
    case LABEL(RUNTIME):
        return true;
    case LABEL(UNTRACED):
        return !linker->marks_waits || ends_with_a_run(linker->graph, linker->trace, segment);
    case LABEL(ANNOTATION):
    case LABEL(PYTHON):
    case LABEL(COPY):
        return votes->with_run_ns * 3 >= votes->all_ns * 2;
    default:
        return false;
    }
}

static int compare_points(const void *left, const void *right)
{
    const Point *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->lane, b->lane);
}

static void link_wait(const Linker *linker, Segment *segment)
{
    Graph *graph = linker->graph;
    LabelKind kind = segment_kind(graph, segment);
    bool is_held_up =
        kind == LABEL(WAIT) || kind == LABEL(UNKNOWN) ||
        (kind == LABEL(DISPATCH) && segment_own_ns(segment) > LONG_SHARE * graph->step_ns);
    size_t first = graph->points.count;
    for (uint32_t core = linker->trace->first_core; core < linker->trace->end_core; core++) {
        Point now = graph_point_at(graph, core, segment->end_ns), run_end;
        const Segment *running = &graph->segments.at[now.segment];
        bool is_busy = is_held_up && running->end_ns >= now.time_ns &&
                       kind_runs_program(segment_kind(graph, running));
        /* A collective may wake its caller before its own event is closed. */
        bool still_meets = is_busy && segment_kind(graph, running) == LABEL(MEETING);
        /* What was launched right after a wait may be summed with the work that was waited for. */
        bool may_be_summed = is_busy && linker->trace->ledger->links_are_recorded;
        if (find_run_end(graph, core, segment, &run_end) &&
            (!(still_meets || may_be_summed) || wakes_after(segment, run_end)))
            VEC_PUSH(&graph->points, run_end);
        else if (is_busy)
            VEC_PUSH(&graph->points, now);
    }
    if (graph->points.count == first)
        return;
    SORT(graph->points.at + first, graph->points.count - first, compare_points);
    segment_await(graph, segment, first, graph->points.count - first);
}

static void link_waits(Linker *linker)
{
    Graph *graph = linker->graph;
    const Lane *host = &graph->lanes.at[linker->trace->host];
    LANE_EACH(segment, graph, host) {
        LabelKind kind = segment_kind(graph, segment);
        linker->marks_waits |= kind == LABEL(WAIT);
        if (kind != LABEL(ANNOTATION) && kind != LABEL(PYTHON) && kind != LABEL(COPY))
            continue;
        linker->votes[segment->label].all_ns += segment_own_ns(segment);
        if (ends_with_a_run(graph, linker->trace, segment))
            linker->votes[segment->label].with_run_ns += segment_own_ns(segment);
    }
    LANE_EACH(segment, graph, host) {
        if (may_wait(linker, segment))
            link_wait(linker, segment);
    }
    LANE_EACH(segment, graph, host)
        linker->votes[segment->label] = (Votes){0};
}

/* Follows a host's launches and waits through rising times. */
typedef struct {
    const Podprof__Ledger *ledger;
    size_t next_gap;
    int64_t launch_end_ns; /* of the latest launch to have begun */
    const Segment *next, *end;
    int64_t wait_end_ns; /* of the latest wait to have begun */
} HostCursor;

static void move_to(HostCursor *host, int64_t time_ns)
{
    const uint64_t *gaps_ns = host->ledger->launch_gaps_ns;
    for (; host->next_gap < host->ledger->n_launch_gaps_ns &&
           host->launch_end_ns + (int64_t)gaps_ns[host->next_gap] <= time_ns;
         host->next_gap += 2)
        host->launch_end_ns += gaps_ns[host->next_gap] + gaps_ns[host->next_gap + 1];
    for (; host->next < host->end && segment_start_ns(host->next) <= time_ns; host->next++) {
        if (host->next->awaited)
            host->wait_end_ns = host->next->end_ns;
    }
}

/* Runs do not say which launch they are of. The latest one is theirs if the core was idle for it,
 * and bounds them if the host keeps pace with the core; a host that runs free bounds nothing. */
static void link_launches(Graph *graph, const TraceLanes *trace, const Lane *core)
{
    const Lane *host = &graph->lanes.at[trace->host];
    const Segment *first = &graph->segments.at[host->first];
    HostCursor cursor = {trace->ledger, 0, first->end_ns, first + 1, graph->segments.at + host->end,
                         INT64_MIN};
    int64_t run_start_ns = INT64_MAX;
    uint32_t mark = 0;
    LANE_EACH(idle, graph, core) {
        if (segment_kind(graph, idle) != LABEL(IDLE))
            continue;
        move_to(&cursor, idle->end_ns);
        Point launch =
            graph_point_before_wait(graph, trace->host, MIN(cursor.launch_end_ns, idle->end_ns));
        bool is_starved = launch.time_ns >= segment_start_ns(idle);
        /* Some other thread launched it, or nothing recorded the launch. */
        if (!is_starved && segment_own_ns(idle) > LONG_SHARE * graph->step_ns) {
            launch = graph_point_before_wait(graph, trace->host, idle->end_ns);
            is_starved = true;
        }
        /* A run needs nothing that its host did for later steps. */
        while (core->marks && mark <= graph->rounds && core->marks[mark].time_ns <= idle->end_ns)
            mark++;
        if (core->marks && mark <= graph->rounds && host->marks[mark].time_ns < launch.time_ns)
            launch = graph_point_before_wait(graph, trace->host, host->marks[mark].time_ns);
        if (is_starved || cursor.wait_end_ns > run_start_ns) {
            VEC_PUSH(&graph->points, launch);
            segment_await(graph, idle, graph->points.count - 1, 1);
        }
        run_start_ns = idle->end_ns;
    }
}

static void link_recorded_launches(Graph *graph, const TraceLanes *trace, const Lane *core)
{
    const uint64_t *lead_ns = core->stored->launch_leads_ns;
    LANE_EACH(idle, graph, core) {
        if (segment_kind(graph, idle) != LABEL(IDLE))
            continue;
        VEC_PUSH(&graph->points,
                 graph_point_before_wait(graph, trace->host, idle->end_ns - (int64_t)*lead_ns++));
        segment_await(graph, idle, graph->points.count - 1, 1);
    }
}

void graph_link_hosts(Graph *graph)
{
    g_autofree Votes *votes = g_new0(Votes, graph->labels.count);
    for (size_t i = 0; i < graph->pod->traces.count; i++) {
        const TraceLanes *trace = &graph->traces[i];
        if (trace->host == INDEX_NONE)
            continue;
        link_waits(&(Linker){graph, trace, votes});
        for (uint32_t core = trace->first_core; core < trace->end_core; core++) {
            if (trace->ledger->links_are_recorded)
                link_recorded_launches(graph, trace, &graph->lanes.at[core]);
            else
                link_launches(graph, trace, &graph->lanes.at[core]);
        }
    }
}
