/* Grouping: which step each event belongs to. One pass serves every analysis. */
#pragma once

#include "merge/trace/op_name.h"
#include "merge/trace/trace.h"

/* What an event means to the analyses, judged once per name. */
typedef enum {
    MEANING_PLAIN,
    MEANING_RUNTIME,       /* the framework's own machinery, which mostly waits for other threads */
    MEANING_EAGER_EXECUTE, /* this and the next only wrap work, and count as none */
    MEANING_WRAPPER,
    MEANING_FUNCTION_RUN,  /* a root that the runtime made, not the user */
    MEANING_EXECUTOR,      /* ExecutorState::Process */
    MEANING_DATA_FUNCTION, /* a function that tf.data runs */
    MEANING_GET_NEXT,      /* a wait for tf.data */
    MEANING_REGION_START,  /* grouping stretches it over the thread pool's task */
    MEANING_REGION_STOP,
    MEANING_STEP_NAME, /* named like a step: train..., test..., TraceContext */
    MEANING_JIT_CALL,  /* PjitFunction(...) */
    MEANING_TPU_ENQUEUE,
    MEANING_BUFFER_PRODUCE, /* the two ends of a tf.data stage's buffer */
    MEANING_BUFFER_CONSUME,
    MEANING_INFEED,
    MEANING_ITERATOR,
} EventMeaning;

#define MEANING_BIT(meaning) (1u << (meaning))

/* Passes look this up for every event, so it is kept small. */
typedef struct {
    uint8_t meaning; /* an EventMeaning */
    uint8_t op_kind; /* an OpKind */
} TypeInfo;

/* A candidate step. */
typedef struct {
    char *name;
    bool has_number;
    int64_t number;           /* the user's */
    int64_t start_ps, end_ps; /* the step's extent on the host; empty if only a device marks it */
    bool is_step;             /* false for work that the runtime grouped and nothing marks */
} Group;

/* An item in a chain of events. Positions count from 1, so that 0 ends a chain. */
typedef struct {
    uint32_t event, next;
} EventNode;

typedef VEC(EventNode) EventNodes;

typedef struct {
    Trace *trace;
    TypeInfo *types; /* this and the next are parallel to Trace.types */
    OpName *ops;
    /* While grouping lasts: for each event, the chain of those on other lines that it leads to. */
    EventNodes links;
    uint32_t *first_link;
    VEC(Group) groups; /* Event.group indexes these */
    /* What repeats, if the steps had to be inferred; else NULL. */
    char *inferred_from;
    /* The most often that any one program was launched. */
    uint32_t most_launches;
    VEC(uint32_t) pending; /* scratch space for walks */
} Grouping;

/* Sets each event's `after`, `group` and EVENT_EAGER, and stretches thread-pool regions. The
 * result borrows `trace`, and its strings belong to the trace's arena. */
Grouping *trace_group(Trace *trace);
void grouping_free(Grouping *grouping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grouping, grouping_free)

/* How many groups had begun on the host by then. */
size_t groups_begun_by(const Grouping *grouping, int64_t time_ps);

static inline const TypeInfo *event_info(const Grouping *grouping, const Event *event)
{
    return &grouping->types[event->type];
}

typedef struct {
    int64_t start_ps, end_ps;
} Span;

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

/* tf.data's own threads work ahead of the steps. */
static inline bool line_is_tf_data(const Line *line)
{
    return g_str_has_prefix(line->name, "tf_data");
}
