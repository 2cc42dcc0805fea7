/* Grouping: which step each event belongs to. One pass serves every analysis. */
#pragma once

#include "merge/dialect/dialect.h"
#include "merge/trace/trace.h"

typedef struct {
    int64_t start_ps, end_ps;
} Span;

/* A time in which one thread traced, lowered or compiled a program. */
typedef struct {
    Span span;
    const Line *line;
    const Event *event; /* the one that it began with, which has its group */
} Compile;

/* One run of an XLA program on a CPU, from its first op to its last. */
typedef struct {
    Span span;
    const char *program; /* equal names are one pointer */
    uint32_t device;
} ProgramRun;

/* A collective that the host's own threads ran, and for how long the training loop waited for it.
 * If it did not, that is no time at the call's end. */
typedef struct {
    const Plane *plane;
    const Event *call;
    Span span;
} CollectiveWait;

typedef VEC(CollectiveWait) CollectiveWaits;

/* A candidate step. */
typedef struct {
    char *name;
    bool has_number;
    int64_t number;           /* the user's */
    int64_t start_ps, end_ps; /* the step's extent on the host; empty if only a device marks it */
    int64_t marker_start_ps;  /* if the steps follow the runs: where the host began it, or 0 */
    bool is_step;             /* false for work that the runtime grouped and nothing marks */
} Group;

/* An item in a chain of events. Positions count from 1, so that 0 ends a chain. */
typedef struct {
    uint32_t event, next;
} EventNode;

typedef VEC(EventNode) EventNodes;

typedef struct {
    Trace *trace;
    TypeInfo *types; /* this and the next are the trace's */
    OpName *ops;
    /* While grouping lasts: for each event, the chain of those on other lines that it leads to. */
    EventNodes links;
    uint32_t *first_link;
    VEC(Group) groups;     /* Event.group indexes these */
    VEC(Compile) compiles; /* by line and then by time; those of a line do not overlap */
    VEC(ProgramRun) runs;  /* by start; none where the trace has a device */
    /* The thread of the training loop, if that runs or launches each op itself; else NULL. */
    const Line *direct_loop;
    CollectiveWaits collective_waits; /* that loop's, by the start of the call */
    /* Whether the steps are those of the runs, since the host's ran ahead of them. */
    bool steps_follow_runs;
    bool launches_in_bursts; /* of what the steps were inferred from */
    /* What repeats, if the steps had to be inferred; else NULL. */
    char *inferred_from;
    /* The most often that any one program was launched. */
    uint32_t most_launches;
    VEC(uint32_t) pending; /* scratch space for walks */
} Grouping;

/* Sets each event's `after`, `group` and EVENT_EAGER, and stretches thread-pool regions and
 * XLA's asynchronous ops to their ends. Such an op may then overlap later events of its line and
 * outlast its parent; `after` still says what its launch held. The result borrows `trace`, and its
 * strings belong to the trace's arena. */
Grouping *trace_group(Trace *trace);
void grouping_free(Grouping *grouping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grouping, grouping_free)

/* An event's duration less that of the events directly inside it. For an XLA op, only the ops
 * inside it count, on whichever thread they ran. */
int64_t event_self_ps(const Trace *trace, const Event *event);

/* How many groups had begun on the host by then. */
size_t groups_begun_by(const Grouping *grouping, int64_t time_ps);

static inline const TypeInfo *event_info(const Grouping *grouping, const Event *event)
{
    return &grouping->types[event->type];
}

static inline int64_t span_length(Span span)
{
    return span.end_ps - span.start_ps;
}

static inline Span span_hull(Span a, Span b)
{
    return (Span){MIN(a.start_ps, b.start_ps), MAX(a.end_ps, b.end_ps)};
}

/* The line whose events are a TPU core's steps, or failing that its programs. NULL if neither. */
const Line *tpu_marker_line(const Plane *plane);
const Line *tpu_module_line(const Plane *plane);
const Line *tpu_op_line(const Plane *plane);
