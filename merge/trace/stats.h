/* The stats of events, event types and planes, decoded on demand. Values borrow from the Trace. */
#pragma once

#include "merge/trace/trace.h"
#include "proto/xspace.h"

/* The stats that analyses read from many events or types: key, name, and the EventFlags that it
 * gives. The integers that layouts.h can read come first. */
/* clang-format off */
#define KNOWN_STATS(X) \
    X(STAT_ASYNC, "_a", EVENT_ASYNC) \
    X(STAT_CONSUMER_ID, "_c", EVENT_CONSUMER) \
    X(STAT_CONSUMER_TYPE, "_ct", 0) \
    X(STAT_PRODUCER_ID, "_p", EVENT_PRODUCER) \
    X(STAT_PRODUCER_TYPE, "_pt", 0) \
    X(STAT_ID, "id", 0) \
    X(STAT_ITER_NUM, "iter_num", 0) \
    X(STAT_CORRELATION_ID, "correlation_id", EVENT_CORRELATED) \
    X(STAT_DEVICE_DURATION_PS, "device_duration_ps", 0) \
    X(STAT_DEVICE_OFFSET_PS, "device_offset_ps", 0) \
    X(STAT_DEVICE_ORDINAL, "device_ordinal", 0) \
    X(STAT_RUN_ID, "run_id", 0) \
    X(STAT_PROGRAM_ID, "program_id", 0) \
    X(STAT_ROOT, "_r", EVENT_MARKED) \
    X(STAT_BYTES_ACCESSED, "bytes_accessed", 0) \
    X(STAT_COLLECTIVE_CALL, "collective_call", EVENT_COLLECTIVE) \
    X(STAT_CORE_TYPE, "core_type", 0) \
    X(STAT_DEDUPLICATED_NAME, "deduplicated_name", 0) \
    X(STAT_ELEMENT_ID, "element_id", 0) \
    X(STAT_EQUATION, "equation", 0) \
    X(STAT_FLOPS, "flops", 0) \
    X(STAT_GRAPH_TYPE, "graph_type", 0) \
    X(STAT_GROUP_ID, "group_id", 0) \
    X(STAT_HLO_MODULE, "hlo_module", 0) \
    X(STAT_HLO_OP, "hlo_op", EVENT_HLO_OP) \
    X(STAT_INSTANCE_KEY, "instance_key", EVENT_COLLECTIVE) \
    X(STAT_IS_EAGER, "is_eager", 0) \
    X(STAT_IS_FUNC, "is_func", 0) \
    X(STAT_KERNEL_DETAILS, "kernel_details", 0) \
    X(STAT_LEVEL_0, "level 0", 0) \
    X(STAT_MEMORY_ACCESS_BREAKDOWN, "memory_access_breakdown", 0) \
    X(STAT_MODEL_FLOPS, "model_flops", 0) \
    X(STAT_NAME, "name", 0) \
    X(STAT_PARENT_ID, "parent_id", 0) \
    X(STAT_PROCESS_GROUP, "process_group", 0) \
    X(STAT_QUEUE_ID, "queue_id", 0) \
    X(STAT_SHAPE, "shape", 0) \
    X(STAT_SOURCE, "source", 0) \
    X(STAT_STEP_NAME, "step_name", EVENT_MARKED) \
    X(STAT_STEP_NUM, "step_num", EVENT_MARKED) \
    X(STAT_SYMBOL_ID, "symbol_id", 0) \
    X(STAT_TF_FUNCTION_CALL, "tf_function_call", EVENT_MARKED) \
    X(STAT_TF_OP, "tf_op", 0) \
    X(STAT_TRACING_COUNT, "tracing_count", 0)
/* clang-format on */

#define STAT_ENUMERATOR(key, name, flags) key,
typedef enum { STAT_OTHER, KNOWN_STATS(STAT_ENUMERATOR) STAT_KEY_COUNT } StatKey;
#define STAT_LAST_INTEGER STAT_PROGRAM_ID

typedef struct {
    const char *name;
    StatKey key;
    XStatKind kind; /* never XSTAT_REF: references arrive as XSTAT_STRING */
    uint64_t bits;  /* signed and unsigned integers alike, or a double's bits */
    Wire text;      /* not NUL-terminated, and not checked for UTF-8 */
} Stat;

/* for (StatCursor cursor = event_stats(trace, plane, event); stat_next(&cursor, &stat);) */
typedef struct {
    const Plane *plane;
    Wire rest;
    uint32_t tag;
} StatCursor;

/* An event's bytes from its first stat on. */
static inline Wire event_stat_bytes(const Trace *trace, const Event *event)
{
    /* Loading checked the length and the fields before the stats. */
    Wire body = {trace->bytes.at + event->offset, trace->bytes.end};
    uint64_t size = 0, unused;
    wire_varint(&body, &size);
    body.end = body.at + size;
    for (int tag = WIRE_TAG(1, VARINT); tag <= WIRE_TAG(3, VARINT); tag += WIRE_TAG(1, VARINT)) {
        if (wire_size(body) <= sizeof(uint64_t) || *body.at != tag)
            continue;
        const uint8_t *next = wire_short_varint(body.at + 1, &unused);
        if (G_LIKELY(next[-1] < 0x80))
            body.at = next;
    }
    return body;
}

static inline StatCursor event_stats(const Trace *trace, const Plane *plane, const Event *event)
{
    return (StatCursor){plane, event_stat_bytes(trace, event), XEVENT_STAT};
}

StatCursor type_stats(const Plane *plane, const EventType *type);
StatCursor plane_stats(const Plane *plane);
bool stat_next(StatCursor *cursor, Stat *stat);

/* The first stat of that name; its kind is XSTAT_NONE, and its values zero, if there is none. */
Stat stat_find(StatCursor cursor, const char *name);
/* Any kind of number as a double; else 0. */
double stat_number(Stat stat);

/* One integer stat, quickly. 0 if absent. */
uint64_t event_integer(const Trace *trace, const Plane *plane, const Event *event, StatKey key);

/* All of an event's known stats, for the price of one walk. */
typedef struct {
    uint64_t present;
    uint64_t bits[STAT_KEY_COUNT];
    Wire text[STAT_KEY_COUNT];
} KnownStats;

void event_known_stats(const Trace *trace, const Plane *plane, const Event *event,
                       KnownStats *stats);

void type_known_stats(const Plane *plane, const EventType *type, KnownStats *stats);

static inline bool stats_have(const KnownStats *stats, StatKey key)
{
    return stats->present >> key & 1;
}

/* 0 if absent. */
static inline uint64_t stats_integer(const KnownStats *stats, StatKey key)
{
    return stats_have(stats, key) ? stats->bits[key] : 0;
}

/* Empty if absent. */
static inline Wire stats_text(const KnownStats *stats, StatKey key)
{
    return stats_have(stats, key) ? stats->text[key] : (Wire){0};
}

StatType stat_type_named(char *name);

/* A NUL-terminated copy in which bad UTF-8 is replaced. */
char *text_from_wire(Arena *arena, Wire text);

static inline Wire wire_of_text(const char *text)
{
    return wire_over(text, strlen(text));
}
