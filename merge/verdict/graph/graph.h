/* The pod's ledgers, joined wherever one lane waits for another. Times are nanoseconds on the pod's
 * clock. A graph owns its arrays, and borrows from the pod and the arena that it was built with. */
#pragma once

#include "merge/pod/pod.h"
#include "merge/summary/ledger/label.h"

/* It begins where the segment before it ends. Up to `ready_ns` it waits for other lanes, and the
 * rest is its own time. */
typedef struct {
    int64_t ready_ns, end_ns;
    uint32_t label; /* into Graph.labels; a meeting's has the name of its op */
    /* It waits for the `awaited` points from `first_point` on, which rise in time. Segments with
     * the same first point share the list. */
    uint32_t first_point, awaited;
    bool in_pause; /* of all hosts, around a program that is not training */
    /* It is the exposed part of collectives that run beside the lane's work. Were their arrivals
     * earlier, they would end under that work. */
    bool runs_beside;
    /* Of a process group's meeting: which of its step's calls of that name it is. */
    uint16_t turn;
} Segment;

typedef struct {
    int64_t time_ns;
    uint32_t lane, segment; /* the first that ends then or later, or else the lane's last */
} Point;

typedef struct {
    uint32_t first, end; /* into Graph.segments. The first has no length. */
    uint32_t trace;
    uint32_t core; /* into Pod.cores, or INDEX_NONE for the host's thread */
    const Podprof__Lane *stored;
    /* The bounds of the rounds, or NULL if the lane does not cover them. */
    Point *marks;
    /* It gains a whole round on the slowest core, so the two are in no collective together. */
    bool is_apart;
} Lane;

typedef struct {
    const Podprof__Ledger *ledger;
    uint32_t host, first_core, end_core; /* into Graph.lanes; `host` may be INDEX_NONE */
} TraceLanes;

typedef struct {
    const Podprof__Label *label;
    bool is_other_program; /* most hosts run it, but not in most steps */
} PodLabel;

/* The arrivals of all cores at one collective. */
typedef struct {
    uint32_t first_point, count;
    uint32_t meeting; /* into Pod.meetings */
    const char *op;
    bool is_message; /* a send and its receive */
} Collective;

typedef struct {
    const Pod *pod;
    Arena *arena;
    VEC(PodLabel) labels;
    VEC(Segment) segments;
    VEC(Lane) lanes;
    VEC(Point) points;
    VEC(Collective) collectives;
    /* For each point of a collective: when that core's call ended, and how long it alone took. */
    int64_t *call_ends_ns, *call_lengths_ns;
    bool calls_are_sampled;
    int64_t end_doubt_ns; /* by how much the ends of one group's calls may differ */
    TraceLanes *traces;
    bool is_coarse;  /* lifted from summaries of format 1 */
    bool is_coupled; /* cores were seen to meet */
    /* The whole steps that the lanes with marks have in common. */
    uint32_t rounds;
    uint32_t *round_steps; /* into Pod.steps; NULL if the rounds are runs of a program */
    double step_ns;        /* the mean round; 0 without any */
} Graph;

Graph *graph_build(const Pod *pod, Arena *arena);
void graph_free(Graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Graph, graph_free)

Point graph_point_at(const Graph *graph, uint32_t lane, int64_t time_ns);

static inline bool lane_is_host(const Lane *lane)
{
    return lane->core == INDEX_NONE;
}

/* Over the lane's segments that have a start. */
#define LANE_EACH(segment, graph, lane)                                                            \
    for (Segment *segment = (graph)->segments.at + (lane)->first + 1;                              \
         segment < (graph)->segments.at + (lane)->end; segment++)

static inline int64_t segment_start_ns(const Segment *segment)
{
    return segment[-1].end_ns;
}

static inline int64_t segment_own_ns(const Segment *segment)
{
    return segment->end_ns - segment->ready_ns;
}

static inline const Podprof__Label *segment_label(const Graph *graph, const Segment *segment)
{
    return graph->labels.at[segment->label].label;
}

static inline LabelKind segment_kind(const Graph *graph, const Segment *segment)
{
    return segment_label(graph, segment)->kind;
}

static inline bool kind_runs_program(LabelKind kind)
{
    return kind == LABEL(WORK) || kind == LABEL(GAPS) || kind == LABEL(MEETING);
}

static inline int64_t overlap_ns(int64_t start, int64_t end, int64_t from, int64_t to)
{
    return MAX(MIN(end, to) - MAX(start, from), 0);
}

static inline int64_t lane_rounds_ns(const Graph *graph, const Lane *lane)
{
    return lane->marks[graph->rounds].time_ns - lane->marks[0].time_ns;
}

/* Lanes whose steps agree this well are held together, if only by something that was not traced. */
static inline bool lane_keeps_pace(const Graph *graph, const Lane *lane)
{
    return lane_rounds_ns(graph, lane) >= 0.98 * graph->step_ns * graph->rounds;
}
