/* Links between lines: from each producer to the consumers that have its kind and id. */

#include "merge/trace/group_stages.h"
#include "merge/trace/stats.h"

/* A key with this many events on both sides is no identifier, and would link all to all. */
enum { AMBIGUOUS_KEY_EVENTS = 64 };

/* The device keeps only the low bits of the host's run id. */
static uint64_t tpu_run_key(const KnownStats *stats, uint64_t ordinal)
{
    enum { RUN_ID_BITS = 27 };
    return (stats_integer(stats, STAT_RUN_ID) & ((1 << RUN_ID_BITS) - 1)) ^
           stats_integer(stats, STAT_CORE_TYPE) << 28 ^ stats_integer(stats, STAT_QUEUE_ID) << 32 ^
           ordinal << 48;
}

/* Older recorders leave the link from a TPU program's launch to its run to be worked out. */
static void add_tpu_ends(const Grouping *grouping, const Plane *plane, Line *line)
{
    bool of_modules = plane->kind == PLANE_TPU && line == tpu_module_line(plane);
    for (uint32_t i = line->first;
         i < line->end && (of_modules || (line->roles & ROLE_BIT(ROLE_TPU_ENQUEUE))); i++) {
        Event *event = &grouping->trace->events[i];
        bool launches = event_info(grouping, event)->role == ROLE_TPU_ENQUEUE;
        if ((!of_modules && !launches) ||
            (event->flags & (launches ? EVENT_PRODUCER : EVENT_CONSUMER)))
            continue;
        KnownStats stats;
        event_known_stats(grouping->trace, plane, event, &stats);
        uint64_t key = tpu_run_key(&stats, launches ? stats_integer(&stats, STAT_DEVICE_ORDINAL)
                                                    : plane->ordinal);
        LinkEnds *ends = launches ? &line->producers : &line->consumers;
        VEC_PUSH(ends, (LinkEnd){key, LINK_TPU_RUN, i});
        event->flags |= launches ? EVENT_PRODUCER : 0;
    }
}

/* An executor leads to the waits for tf.data of the same run and iteration. */
static void add_iteration_ends(const Grouping *grouping, Line *line)
{
    VEC_EACH(end, &line->iterations) {
        Event *event = &grouping->trace->events[end->event];
        Role role = event_info(grouping, event)->role;
        if (role == ROLE_GET_NEXT) {
            VEC_PUSH(&line->consumers, *end);
        } else if (role == ROLE_EXECUTOR) {
            VEC_PUSH(&line->producers, *end);
            event->flags |= EVENT_PRODUCER;
        }
    }
    VEC_FREE(&line->iterations);
}

/* Positions count from 1, so that 0 ends a chain. */
typedef struct {
    LinkEnd end;
    uint32_t next_key;             /* in the same bucket */
    uint32_t same_key;             /* an earlier producer */
    uint16_t producers, consumers; /* with this key, counted as far as AMBIGUOUS_KEY_EVENTS */
} Producer;

typedef struct {
    Producer *producers;
    uint32_t *buckets;
    size_t count, bucket_mask;
} Table;

/* Threads number their links in sequence; neighbours share a cache line here. */
static inline uint32_t *bucket_of(const Table *table, const LinkEnd *end)
{
    uint64_t hash = ((end->id >> 4) ^ (uint64_t)end->kind << 44) * 0x9e3779b97f4a7c15;
    return &table->buckets[((hash >> 32) + end->id % 16) & table->bucket_mask];
}

static inline Producer *find_key(const Table *table, const LinkEnd *end)
{
    for (uint32_t i = *bucket_of(table, end); i; i = table->producers[i].next_key) {
        if (table->producers[i].end.id == end->id && table->producers[i].end.kind == end->kind)
            return &table->producers[i];
    }
    return NULL;
}

static void add_producer(Table *table, const LinkEnd *end)
{
    Producer *key = find_key(table, end);
    /* Where the recorder did not name the link, the last producer wins. */
    if (key && end->kind >= LINK_CORRELATION) {
        key->end.event = MAX(key->end.event, end->event);
        return;
    }
    uint32_t position = ++table->count, *bucket = bucket_of(table, end);
    table->producers[position] = (Producer){*end, *bucket, key ? key->same_key : 0, 1};
    if (key) {
        key->same_key = position;
        key->producers += key->producers < AMBIGUOUS_KEY_EVENTS;
    } else {
        *bucket = position;
    }
}

static void link_to(Grouping *grouping, const Table *table, const Producer *key, uint32_t consumer)
{
    for (const Producer *from = key; from != table->producers;
         from = &table->producers[from->same_key])
        VEC_PUSH(&grouping->links, (Link){from->end.event, consumer});
}

/* Keys with many producers wait until their consumers have been counted. */
static void link_consumers(Grouping *grouping, const Table *table, const Line *line,
                           LinkEnds *doubtful)
{
    VEC_EACH(end, &line->consumers) {
        Producer *key = find_key(table, end);
        if (key && key->producers < AMBIGUOUS_KEY_EVENTS) {
            link_to(grouping, table, key, end->event);
        } else if (key && key->consumers < AMBIGUOUS_KEY_EVENTS) {
            key->consumers++;
            VEC_PUSH(doubtful, *end);
        }
    }
}

/* A counting sort by the block of events that links start from. */
static void index_links(Grouping *grouping)
{
    size_t blocks = grouping->trace->event_count / EVENTS_PER_LINK_BLOCK + 1;
    size_t *first = grouping->first_link = g_new0(size_t, blocks + 2);
    VEC_EACH(link, &grouping->links)
        first[link->from / EVENTS_PER_LINK_BLOCK + 2]++;
    for (size_t block = 2; block < blocks + 2; block++)
        first[block] += first[block - 1];
    Link *sorted = g_new(Link, grouping->links.count);
    VEC_EACH(link, &grouping->links)
        sorted[first[link->from / EVENTS_PER_LINK_BLOCK + 1]++] = *link;
    g_free(grouping->links.at);
    grouping->links.at = sorted;
    grouping->links.capacity = grouping->links.count;
}

static Table take_producers(const Grouping *grouping)
{
    Trace *trace = grouping->trace;

    size_t count = 0;
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            add_tpu_ends(grouping, plane, line);
            add_iteration_ends(grouping, line);
            count += line->producers.count;
        }
    }
    size_t buckets = (size_t)1 << g_bit_storage(count);
    Table table = {g_new(Producer, count + 1), g_new0(uint32_t, buckets), 0, buckets - 1};
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            VEC_EACH(end, &line->producers)
                add_producer(&table, end);
            VEC_FREE(&line->producers);
        }
    }
    return table;
}

void link_events(Grouping *grouping)
{
    Table table = take_producers(grouping);
    LinkEnds doubtful = {0};
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (!line_is_derived(line))
                link_consumers(grouping, &table, line, &doubtful);
            VEC_FREE(&line->consumers);
        }
    }
    VEC_EACH(end, &doubtful) {
        const Producer *key = find_key(&table, end);
        if (key->consumers < AMBIGUOUS_KEY_EVENTS)
            link_to(grouping, &table, key, end->event);
    }
    VEC_FREE(&doubtful);
    g_free(table.producers);
    g_free(table.buckets);
    index_links(grouping);
}
