/* The edges of the event graph: nesting on a line, and links between lines. */
#include "merge/trace/group_stages.h"
#include "merge/trace/stats.h"

/* A key with this many events on both sides is no identifier, and would link all to all. */
enum { AMBIGUOUS_KEY_EVENTS = 64 };

/* Kinds of key beside the producer types that traces use, which are small. */
#define KEY_ITERATION (UINT64_C(1) << 60)
#define KEY_CORRELATION (UINT64_C(2) << 60)
#define KEY_TPU_RUN (UINT64_C(3) << 60)

static void stretch_regions(Grouping *grouping, const Line *line)
{
    Event *start = NULL;
    LINE_EACH(event, grouping->trace, line) {
        Role role = event_info(grouping, event)->role;
        if (role == ROLE_REGION_START) {
            start = event;
        } else if (role == ROLE_REGION_STOP && start) {
            start->duration_ps = event->start_ps - start->start_ps;
            start = NULL;
        }
    }
}

static void nest_line(Grouping *grouping, const Line *line)
{
    Event *events = grouping->trace->events;
    __auto_type open = &grouping->pending;
    for (uint32_t i = line->first; i < line->end; i++) {
        events[i].after = i + 1;
        if (events[i].flags & EVENT_ASYNC)
            continue;
        while (open->count && event_end_ps(&events[VEC_LAST(open)]) < event_end_ps(&events[i]))
            events[open->at[--open->count]].after = i;
        VEC_PUSH(open, i);
    }
    while (open->count)
        events[open->at[--open->count]].after = line->end;
}

void nest_events(Grouping *grouping)
{
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            stretch_regions(grouping, line);
            nest_line(grouping, line);
        }
    }
}

typedef struct {
    uint32_t last_producer; /* into Linker.producers, or INDEX_NONE */
    uint32_t producers, consumers;
} Key;

typedef struct {
    uint32_t event, earlier;
} Producer;

typedef struct {
    uint32_t event, key;
} Consumer;

typedef struct {
    Grouping *grouping;
    Index positions;
    VEC(Key) keys;
    VEC(Producer) producers;
    VEC(Consumer) consumers;
} Linker;

static uint32_t find_key(Linker *linker, uint64_t kind, uint64_t id)
{
    uint32_t position = index_add(&linker->positions, kind, id, linker->keys.count);
    if (position == linker->keys.count)
        VEC_PUSH(&linker->keys, (Key){INDEX_NONE, 0, 0});
    return position;
}

static void produce(Linker *linker, uint64_t kind, uint64_t id, uint32_t event)
{
    uint32_t position = find_key(linker, kind, id);
    Key *key = &linker->keys.at[position];
    /* Among the keys that we make up, the last producer wins. */
    if (kind >= KEY_ITERATION)
        *key = (Key){INDEX_NONE, 0, key->consumers};
    VEC_PUSH(&linker->producers, (Producer){event, key->last_producer});
    key->last_producer = linker->producers.count - 1;
    key->producers++;
}

static void consume(Linker *linker, uint64_t kind, uint64_t id, uint32_t event)
{
    uint32_t position = find_key(linker, kind, id);
    linker->keys.at[position].consumers++;
    VEC_PUSH(&linker->consumers, (Consumer){event, position});
}

/* The device keeps only the low bits of the host's run id. */
static uint64_t tpu_run_key(const KnownStats *stats, uint64_t ordinal)
{
    enum { RUN_ID_BITS = 27 };
    return (stats_integer(stats, STAT_RUN_ID) & ((1 << RUN_ID_BITS) - 1)) ^
           stats_integer(stats, STAT_CORE_TYPE) << 28 ^ stats_integer(stats, STAT_QUEUE_ID) << 32 ^
           ordinal << 48;
}

static void add_ends(Linker *linker, const Plane *plane, uint32_t index, bool is_tpu_module)
{
    const Trace *trace = linker->grouping->trace;
    const Event *event = &trace->events[index];
    Role role = event_info(linker->grouping, event)->role;
    if (!(event->flags & (EVENT_PRODUCER | EVENT_CONSUMER | EVENT_CORRELATED)) && !is_tpu_module &&
        role != ROLE_EXECUTOR && role != ROLE_GET_NEXT && role != ROLE_TPU_ENQUEUE)
        return;
    KnownStats stats;
    event_known_stats(trace, plane, event, &stats);
    if (stats_have(&stats, STAT_PRODUCER_ID))
        produce(linker, stats_integer(&stats, STAT_PRODUCER_TYPE), stats.bits[STAT_PRODUCER_ID],
                index);
    else if (role == ROLE_TPU_ENQUEUE)
        produce(linker, KEY_TPU_RUN,
                tpu_run_key(&stats, stats_integer(&stats, STAT_DEVICE_ORDINAL)), index);
    if (stats_have(&stats, STAT_CONSUMER_ID))
        consume(linker, stats_integer(&stats, STAT_CONSUMER_TYPE), stats.bits[STAT_CONSUMER_ID],
                index);
    else if (is_tpu_module)
        consume(linker, KEY_TPU_RUN, tpu_run_key(&stats, plane->ordinal), index);
    if (stats_have(&stats, STAT_CORRELATION_ID))
        (plane->kind == PLANE_HOST ? produce : consume)(linker, KEY_CORRELATION,
                                                        stats.bits[STAT_CORRELATION_ID], index);
    if (stats_have(&stats, STAT_ID) && stats_have(&stats, STAT_ITER_NUM) &&
        (role == ROLE_EXECUTOR || role == ROLE_GET_NEXT))
        (role == ROLE_EXECUTOR ? produce : consume)(
            linker, KEY_ITERATION | stats.bits[STAT_ITER_NUM], stats.bits[STAT_ID], index);
}

static int compare_links(const void *left, const void *right)
{
    const Link *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

static void join_ends(const Linker *linker)
{
    Grouping *grouping = linker->grouping;
    VEC_EACH(consumer, &linker->consumers) {
        const Key *key = &linker->keys.at[consumer->key];
        if (key->producers >= AMBIGUOUS_KEY_EVENTS && key->consumers >= AMBIGUOUS_KEY_EVENTS)
            continue;
        for (uint32_t i = key->last_producer; i != INDEX_NONE;
             i = linker->producers.at[i].earlier) {
            uint32_t from = linker->producers.at[i].event;
            grouping->trace->events[from].flags |= EVENT_PRODUCER;
            VEC_PUSH(&grouping->links, (Link){from, consumer->event});
        }
    }
    VEC_SORT(&grouping->links, compare_links);
}

void link_events(Grouping *grouping)
{
    Linker linker = {grouping};
    VEC_EACH(plane, &grouping->trace->planes) {
        const Line *modules = plane->kind == PLANE_TPU ? tpu_module_line(plane) : NULL;
        VEC_EACH(line, &plane->lines) {
            for (uint32_t i = line->first; i < line->end && !line_is_derived(line); i++)
                add_ends(&linker, plane, i, line == modules);
        }
    }
    join_ends(&linker);
    index_clear(&linker.positions);
    VEC_FREE(&linker.keys);
    VEC_FREE(&linker.producers);
    VEC_FREE(&linker.consumers);
}
