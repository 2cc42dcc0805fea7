/* Links between lines: from each producer to the consumers that have its kind and id. */

#include "common/heap.h"
#include "merge/trace/stats.h"
#include "merge/trace/steps/group_stages.h"
#include "merge/trace/steps/producers.h"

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
         i < line->end && (of_modules || (line->meanings & MEANING_BIT(MEANING_TPU_ENQUEUE)));
         i++) {
        Event *event = &grouping->trace->events[i];
        bool launches = event_info(grouping, event)->meaning == MEANING_TPU_ENQUEUE;
        if ((!of_modules && !launches) ||
            (event->flags & (launches ? EVENT_PRODUCER : EVENT_CONSUMER)))
            continue;
        KnownStats stats;
        event_known_stats(grouping->trace, plane, event, &stats);
        uint64_t key = tpu_run_key(&stats, launches ? stats_integer(&stats, STAT_DEVICE_ORDINAL)
                                                    : plane->ordinal);
        LinkEnds *ends = launches ? &line->producers : &line->consumers;
        VEC_PUSH(ends, (LinkEnd){key, LINK_TPU_RUN, i});
    }
}

/* An executor leads to the waits for tf.data of the same run and iteration. */
static void add_iteration_ends(const Grouping *grouping, Line *line)
{
    VEC_EACH(end, &line->iterations) {
        EventMeaning meaning = event_info(grouping, &grouping->trace->events[end->event])->meaning;
        if (meaning == MEANING_INPUT_WAIT)
            VEC_PUSH(&line->consumers, *end);
        else if (meaning == MEANING_EXECUTOR)
            VEC_PUSH(&line->producers, *end);
    }
    VEC_FREE(&line->iterations);
}

/* The producers that share one key. */
typedef struct {
    uint32_t last_member; /* a chain through Linker.members */
    uint32_t producers, consumers;
} SharedKey;

/* In the table, a key has its one producer's event plus 1, or this bit and a SharedKey's position.
 */
#define SHARED_KEY (UINT32_C(1) << 31)

typedef struct {
    Grouping *grouping;
    Producers table;
    VEC(SharedKey) shared_keys;
    EventNodes members;
} Linker;

static void add_producers(Linker *linker, const LinkEnds *ends)
{
    ProducerCursor cursor = PRODUCER_CURSOR_START;
    VEC_EACH(end, ends) {
        producers_look_ahead(&linker->table, ends, end);
        uint32_t *known = producers_add(&linker->table, &cursor, end);
        /* Where the recorder did not name the link, the last producer wins. */
        if (!*known || end->kind >= LINK_CORRELATION) {
            *known = MAX(*known, end->event + 1);
            continue;
        }
        if (!(*known & SHARED_KEY)) {
            SharedKey first = {.producers = 1};
            event_list_prepend(&linker->members, &first.last_member, *known - 1);
            *known = SHARED_KEY | linker->shared_keys.count;
            VEC_PUSH(&linker->shared_keys, first);
        }
        SharedKey *shared = &linker->shared_keys.at[*known & ~SHARED_KEY];
        event_list_prepend(&linker->members, &shared->last_member, end->event);
        shared->producers++;
    }
}

/* Each consumer's id gives way to what the table says of it. */
static void find_producers(G_GNUC_UNUSED Trace *trace, G_GNUC_UNUSED const Plane *plane, Line *line,
                           void *table)
{
    ProducerCursor cursor = PRODUCER_CURSOR_START;
    if (line_is_derived(line))
        line->consumers.count = 0;
    VEC_EACH(end, &line->consumers) {
        producers_look_ahead(table, &line->consumers, end);
        end->id = producers_find(table, &cursor, end);
    }
}

static void count_consumers(Linker *linker, const LinkEnds *found)
{
    VEC_EACH(end, found) {
        if (end->id & SHARED_KEY)
            linker->shared_keys.at[end->id & ~SHARED_KEY].consumers++;
    }
}

static void link_shared_key(Linker *linker, const SharedKey *shared, uint32_t consumer)
{
    if (MIN(shared->producers, shared->consumers) >= AMBIGUOUS_KEY_EVENTS)
        return;
    Grouping *grouping = linker->grouping;
    EVENT_LIST_EACH(member, &linker->members, shared->last_member)
        event_list_prepend(&grouping->links, &grouping->first_link[member->event], consumer);
}

static void link_consumers(Linker *linker, const LinkEnds *found)
{
    Grouping *grouping = linker->grouping;
    VEC_EACH(end, found) {
        if (end->id & SHARED_KEY)
            link_shared_key(linker, &linker->shared_keys.at[end->id & ~SHARED_KEY], end->event);
        else if (end->id)
            event_list_prepend(&grouping->links, &grouping->first_link[end->id - 1], end->event);
    }
}

void link_events(Grouping *grouping)
{
    Trace *trace = grouping->trace;
    Linker linker = {grouping};
    size_t consumers = 0;
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            add_tpu_ends(grouping, plane, line);
            add_iteration_ends(grouping, line);
            add_producers(&linker, &line->producers);
            VEC_FREE(&line->producers);
            consumers += line->consumers.count;
        }
    }
    trace_each_line(trace, find_producers, &linker.table);
    producers_clear(&linker.table);
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (linker.shared_keys.count)
                count_consumers(&linker, &line->consumers);
        }
    }
    grouping->links = (EventNodes){heap_array(consumers, sizeof(EventNode)), .capacity = consumers};
    grouping->first_link = heap_array(trace->event_count, sizeof(uint32_t));
    memset(grouping->first_link, 0, trace->event_count * sizeof(uint32_t));
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            link_consumers(&linker, &line->consumers);
            VEC_FREE(&line->consumers);
        }
    }
    VEC_FREE(&linker.shared_keys);
    VEC_FREE(&linker.members);
}
