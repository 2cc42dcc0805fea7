/* One XSpace in flat arrays. A Trace owns all that it points to, and keeps the file mapped: stats
 * stay in the file until stats.h decodes them. Names are valid UTF-8. Times are picoseconds from
 * the trace's origin. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/index.h"
#include "common/vec.h"
#include "merge/dialect/dialect.h"
#include "proto/wire.h"

enum {
    TRACE_MAX_EVENTS = INT32_MAX,
    TRACE_MAX_TYPES = (1 << 24) - 1,
    TRACE_MAX_PLANES = 4096,
    GROUP_NONE = (1 << 24) - 1,
};

/* Which stats an event has, so that a pass decodes only the events that concern it. */
typedef enum {
    EVENT_ASYNC = 1 << 0, /* takes no part in nesting */
    EVENT_PRODUCER = 1 << 1,
    EVENT_CONSUMER = 1 << 2,
    EVENT_CORRELATED = 1 << 3, /* a launch on the host, or its work on a GPU */
    EVENT_MARKED = 1 << 4,     /* a root, a step's name, or a tf.function call */
    EVENT_HLO_OP = 1 << 5,
    EVENT_COLLECTIVE = 1 << 6, /* one with an instance key, or of a process group */
    EVENT_EAGER = 1 << 7, /* set by grouping; on an EagerExecute, no other event names its op */
} EventFlags;

typedef struct {
    int64_t start_ps, duration_ps;
    uint64_t offset : 40; /* of the event's length prefix in the file */
    uint64_t type : 24;   /* into Trace.types */
    /* The rest is set by grouping. Events from this one up to `after` are nested in it. */
    uint32_t after;
    uint32_t group : 24;
    uint32_t flags : 8;
} Event;

typedef struct {
    char *name, *display_name; /* the latter may be empty */
    uint64_t id;               /* its key in the plane's table */
    Wire body;
} EventType;

/* Passes look this up for every event, so it is kept small. */
typedef struct {
    uint8_t meaning; /* an EventMeaning */
    uint8_t op_kind; /* an OpKind */
} TypeInfo;

/* Recorders use small kinds. The others are for links that they only imply. */
enum { LINK_CORRELATION = 1 << 16, LINK_ITERATION, LINK_TPU_RUN };

/* A producer leads to the consumers that have its kind and id. */
typedef struct {
    uint64_t id;
    uint32_t kind, event;
} LinkEnd;

typedef VEC(LinkEnd) LinkEnds;

/* From this event on, a line's HLO ops are of this run of a program. */
typedef struct {
    uint64_t program_id, run_id;
    uint32_t device, event;
} RunChange;

typedef struct {
    int64_t start_ps, duration_ps; /* negative if the event does not say */
} DeviceTime;

typedef struct {
    int64_t id, display_id;
    int64_t timestamp_ps;
    char *name, *display_name;
    uint32_t first, end; /* into Trace.events; sorted by start, the longer first */
    Wire body;
    /* Grouping uses these up. Which end an event with an iteration is depends on its name. */
    LinkEnds producers, consumers, iterations;
    VEC(RunChange) run_changes; /* on the host only */
    /* By position in the line, and taken while the loader has the stats at hand. On a GPU: a hash
     * of those that say which op a kernel is. On a TPU: the time by its own clock. */
    uint64_t *fingerprints;
    DeviceTime *device_times;
    /* All that its events have, so that a pass can skip the line. Grouping sets the last. */
    uint8_t flags;
    uint32_t meanings;   /* a MEANING_BIT for each */
    bool prepares_input; /* a thread that works ahead of the steps, as tf.data's do */
} Line;

typedef enum { PLANE_OTHER, PLANE_HOST, PLANE_GPU, PLANE_TPU, PLANE_SPARSE_CORE } PlaneKind;

/* From the ids in a file to positions. Writers count from 1, so nearly all ids are small. */
typedef struct {
    uint32_t *dense;
    size_t dense_count;
    Index sparse;
} IdTable;

typedef struct {
    char *name;
    uint8_t key;   /* a StatKey */
    uint8_t flags; /* the EventFlags that it gives */
    uint32_t name_size;
} StatType;

typedef struct {
    int64_t id;
    char *name;
    PlaneKind kind;
    uint32_t ordinal; /* N of /device:GPU:N */
    VEC(Line) lines;
    VEC(StatType) stat_types;
    IdTable stat_ids, type_ids;
    uint32_t first_type, end_type; /* into Trace.types */
    Wire body;
} Plane;

typedef struct {
    uint64_t program_id;
    const char *label; /* the name of its metadata, like jit_f(5) */
    Wire proto;        /* an HloProto */
} TraceModule;

typedef VEC(char *) Strings;

typedef struct {
    Arena *arena;
    GBytes *contents;
    Wire bytes;
    VEC(Plane) planes; /* in the file's order */
    VEC(EventType) types;
    TypeInfo *type_infos; /* this and the next are parallel to `types` */
    OpName *type_ops;
    VEC(TraceModule) modules;
    Event *events;        /* only those within a line's range are set */
    uint32_t event_count; /* in the file */
    /* Set by grouping: the positions of XLA's loops and calls whose body left their thread. */
    Index scattered_bodies;
    unsigned threads; /* how many may work on it at once */
    char *hostname;   /* empty if the file names none */
    Strings errors, warnings;
    int64_t origin_ns;         /* Unix time on the host's clock; 0 if the file does not say */
    int64_t window_ps;         /* how long recording lasted */
    int64_t requested_ps;      /* how long it was asked to last; 0 if the file does not say */
    uint32_t rank, world_size; /* the latter is 0 if the file does not say */
    uint32_t process_groups;   /* of the whole job; 0 if the file does not say */
    bool is_cut_short;         /* it lacks events from any part of the window */
    bool grouped;              /* whether the recorder wrote group_id stats */
} Trace;

/* Reads a file of any importer's format, and takes a reference to `contents`. The error gives
 * the likely cause but not the file's name. Events that only mark the end of another are left out
 * where that one says as much. */
Trace *trace_read(GBytes *contents, unsigned threads, GError **error);
/* The same with every event, from a path, which the error then names, with a thread per core. */
Trace *trace_open(const char *path, GError **error);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

/* When a trace was recorded, in Unix time on its host's clock. The start is 0 if it does not say.
 */
typedef struct {
    int64_t start_ns, end_ns;
} TraceWindow;

/* Reads no more of the file than it must. False if that fails. */
bool trace_read_window(const char *path, TraceWindow *window);

/* Calls `job` for every line, on trace->threads threads. */
typedef void LineJob(Trace *trace, const Plane *plane, Line *line, void *context);
void trace_each_line(Trace *trace, LineJob *job, void *context);

/* NULL if there is none of that name. */
const Line *plane_find_line(const Plane *plane, const char *name);

static inline uint32_t id_table_find(const IdTable *table, uint64_t id)
{
    return G_LIKELY(id < table->dense_count) ? table->dense[id] : index_find(&table->sparse, id, 0);
}

/* NULL for an id that the plane does not define. */
static inline const StatType *plane_stat_type(const Plane *plane, uint64_t id)
{
    uint32_t position = id_table_find(&plane->stat_ids, id);
    return position == INDEX_NONE ? NULL : &plane->stat_types.at[position];
}

static inline bool plane_is_device(const Plane *plane)
{
    return plane->kind >= PLANE_GPU;
}

/* Lines that an earlier tool computed for display; they repeat time that other lines hold. */
static inline bool line_is_derived(const Line *line)
{
    enum { FIRST_DERIVED_ID = -559038737 /* 0xdeadbeef */, DERIVED_IDS = 512 };
    return line->id >= FIRST_DERIVED_ID && line->id < FIRST_DERIVED_ID + DERIVED_IDS;
}

static inline int64_t event_end_ps(const Event *event)
{
    return event->start_ps + event->duration_ps;
}

static inline const char *event_name(const Trace *trace, const Event *event)
{
    return trace->types.at[event->type].name;
}

/* A long trace's events come from memory, and a pass with many branches outruns the processor's
 * own prefetching. Reaching past the array is harmless. */
#define EVENTS_PREFETCH_AFTER(event) __builtin_prefetch((const char *)(event) + 2048)

#define LINE_EACH(event, trace, line)                                                              \
    for (Event *event = (trace)->events + (line)->first,                                           \
               *event##_end = (trace)->events + (line)->end;                                       \
         event != event##_end; EVENTS_PREFETCH_AFTER(event), event++)
