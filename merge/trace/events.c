/* The loader's hot loop. Of the stats it decodes only the ends of links. */
#include "merge/trace/events.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/heap.h"
#include "merge/trace/layouts.h"

#define END_MEANINGS (MEANING_BIT(MEANING_OP_END) | MEANING_BIT(MEANING_REGION_STOP))

enum { UNNAMED_TYPE = 0 };

/* Of a row of alike events in one iteration, the last stands for all that produce. */
static inline void add_iteration(const Trace *trace, Line *line, const Layout *layout, Wire stats,
                                 uint32_t event, uint32_t type)
{
    LinkEnds *ends = &line->iterations;
    uint64_t key = layout_integer(layout, stats, STAT_ID) +
                   layout_integer(layout, stats, STAT_ITER_NUM) * 0x9e3779b97f4a7c15;
    if (ends->count && VEC_LAST(ends).id == key && layout_has(layout, STAT_CONSUMER_ID) &&
        trace->events[VEC_LAST(ends).event].type == type)
        ends->count--;
    VEC_PUSH(ends, (LinkEnd){key, LINK_ITERATION, event});
}

static inline void note_run(Line *line, const Layout *layout, Wire stats, uint32_t event)
{
    RunChange run = {layout_integer(layout, stats, STAT_PROGRAM_ID),
                     layout_integer(layout, stats, STAT_RUN_ID),
                     layout_integer(layout, stats, STAT_DEVICE_ORDINAL), event};
    if (line->run_changes.count) {
        RunChange last = VEC_LAST(&line->run_changes);
        if (last.program_id == run.program_id && last.run_id == run.run_id &&
            last.device == run.device)
            return;
    }
    VEC_PUSH(&line->run_changes, run);
}

static inline uint64_t fingerprint(const Layout *layout, Wire stats)
{
    uint64_t hash = 0;
    for (const LayoutRange *range = layout->ranges; range < layout->ranges + layout->range_count;
         range++)
        hash = hash * 31 + XXH3_64bits(stats.at + range->start, range->end - range->start);
    return hash;
}

static inline DeviceTime device_time(const Layout *layout, Wire stats)
{
    if (!layout_has(layout, STAT_DEVICE_OFFSET_PS) || !layout_has(layout, STAT_DEVICE_DURATION_PS))
        return (DeviceTime){-1, -1};
    return (DeviceTime){layout_integer(layout, stats, STAT_DEVICE_OFFSET_PS),
                        layout_integer(layout, stats, STAT_DEVICE_DURATION_PS)};
}

/* Returns the event's flags. */
static inline __attribute__((always_inline)) uint8_t read_stats(const Trace *trace,
                                                                Layouts *layouts, Line *line,
                                                                Wire stats, uint32_t event,
                                                                uint32_t type)
{
    const Layout *layout = layout_of(layouts, stats);
    if (layout_has(layout, STAT_PRODUCER_ID))
        VEC_PUSH(&line->producers,
                 (LinkEnd){layout_integer(layout, stats, STAT_PRODUCER_ID),
                           (uint16_t)layout_integer(layout, stats, STAT_PRODUCER_TYPE), event});
    if (layout_has(layout, STAT_CONSUMER_ID))
        VEC_PUSH(&line->consumers,
                 (LinkEnd){layout_integer(layout, stats, STAT_CONSUMER_ID),
                           (uint16_t)layout_integer(layout, stats, STAT_CONSUMER_TYPE), event});
    if (layout_has(layout, STAT_CORRELATION_ID)) {
        LinkEnds *ends = layouts->plane->kind == PLANE_HOST ? &line->producers : &line->consumers;
        VEC_PUSH(ends, (LinkEnd){layout_integer(layout, stats, STAT_CORRELATION_ID),
                                 LINK_CORRELATION, event});
    }
    if (layout_has(layout, STAT_ITER_NUM))
        add_iteration(trace, line, layout, stats, event, type);
    if ((layout->flags & EVENT_HLO_OP) && layouts->plane->kind == PLANE_HOST)
        note_run(line, layout, stats, event);
    if (line->fingerprints)
        line->fingerprints[event - line->first] = fingerprint(layout, stats);
    else if (line->device_times)
        line->device_times[event - line->first] = device_time(layout, stats);
    line->flags |= layout->flags;
    return layout->flags;
}

static int compare_events(const void *left, const void *right)
{
    const Event *a = left, *b = right;
    int order = COMPARE(a->start_ps, b->start_ps) ?: COMPARE(b->duration_ps, a->duration_ps);
    return order ?: COMPARE((uint64_t)a->offset, (uint64_t)b->offset);
}

/* The line's lists refer to events by position, so they are made again. */
static void sort_line(const Trace *trace, Layouts *layouts, Line *line)
{
    Event *events = trace->events;
    SORT(events + line->first, line->end - line->first, compare_events);
    line->producers.count = line->consumers.count = line->iterations.count = 0;
    line->run_changes.count = 0;
    for (uint32_t i = line->first; i < line->end; i++) {
        events[i].after = i + 1;
        read_stats(trace, layouts, line, event_stat_bytes(trace, &events[i]), i, events[i].type);
    }
}

/* XLA follows each op on a CPU with a linked event for its end, which says nothing new if it lies
 * inside the op. Drops the link too. */
static inline bool fold_op_end(Layouts *layouts, Line *line, const Event *events, uint32_t op,
                               Wire stats, int64_t start_ps, int64_t end_ps)
{
    if (!line->producers.count || VEC_LAST(&line->producers).event != op || wire_done(&stats) ||
        start_ps < events[op].start_ps || end_ps > event_end_ps(&events[op]))
        return false;
    bool is_linked = layout_integer(layout_of(layouts, stats), stats, STAT_CONSUMER_ID) ==
                     VEC_LAST(&line->producers).id;
    line->producers.count -= is_linked;
    return is_linked;
}

/* A thread pool marks a task by two instants, and the first can stand for both. Among XLA's ops
 * the second is kept, since stretch_async_ops() stops at it. */
static inline bool fold_region_stop(const Line *line, Event *start, int64_t time_ps)
{
    if (!start || time_ps < start->start_ps || (line->flags & EVENT_HLO_OP))
        return false;
    start->duration_ps = time_ps - start->start_ps;
    return true;
}

typedef struct {
    bool fold_ends;
    int failed;
} Reading;

static void read_line(Trace *trace, const Plane *plane, Line *shared, void *context)
{
    Reading *reading = context;
    uint32_t folded = reading->fold_ends && plane->kind == PLANE_HOST ? END_MEANINGS : 0;
    const TypeInfo *infos = trace->type_infos;
    /* Neighbouring lines share cache lines, and other threads are writing theirs. */
    Line line = *shared;
    size_t count = line.end - line.first;
    if (plane->kind == PLANE_GPU)
        line.fingerprints = g_new0(uint64_t, count);
    else if (plane_is_device(plane))
        line.device_times =
            memset(heap_array(count, sizeof(DeviceTime)), 0xff, count * sizeof(DeviceTime));
    Layouts layouts;
    layouts_init(&layouts, trace, plane);
    Wire wire = line.body;
    const IdTable type_ids = plane->type_ids;
    const uint8_t *file = trace->bytes.at;
    Event *events = trace->events, *open_region = NULL;
    int64_t last_start_ps = INT64_MIN;
    bool sorted = true;
    uint32_t i = line.first;
    for (XEvent raw; i < line.end && xspace_next_event(&wire, &raw);) {
        uint32_t type = id_table_find(&type_ids, raw.metadata_id);
        type = type == INDEX_NONE ? UNNAMED_TYPE : type;
        int64_t start_ps = line.timestamp_ps + raw.offset_ps, duration_ps = MAX(raw.duration_ps, 0);
        EventMeaning meaning = infos[type].meaning;
        if ((folded & MEANING_BIT(meaning)) &&
            (meaning == MEANING_OP_END
                 ? fold_op_end(&layouts, &line, events, i - 1, raw.stats, start_ps,
                               start_ps + duration_ps)
                 : fold_region_stop(&line, g_steal_pointer(&open_region), start_ps))) {
            line.end--;
            continue;
        }
        open_region = meaning == MEANING_REGION_START ? &events[i] : open_region;
        line.meanings |= MEANING_BIT(meaning);
        if (G_UNLIKELY(start_ps <= last_start_ps) && i != line.first)
            sorted &= start_ps == last_start_ps && duration_ps <= events[i - 1].duration_ps;
        last_start_ps = start_ps;
        /* The first and the last field come before the bit fields. Setting those reads them, and
         * a fresh page that is read before it is written faults twice. */
        events[i].start_ps = start_ps;
        events[i].after = i + 1;
        uint8_t flags =
            wire_done(&raw.stats) ? 0 : read_stats(trace, &layouts, &line, raw.stats, i, type);
        events[i].duration_ps = duration_ps;
        events[i].offset = raw.length - file;
        events[i].type = type;
        events[i].group = GROUP_NONE;
        events[i++].flags = flags;
    }
    if (i < line.end)
        g_atomic_int_set(&reading->failed, true);
    else if (!sorted)
        sort_line(trace, &layouts, &line);
    VEC_FIT(&line.producers);
    VEC_FIT(&line.consumers);
    *shared = line;
}

bool events_read(Trace *trace, bool fold_ends)
{
    Reading reading = {fold_ends};
    trace->events = heap_array(trace->event_count + (size_t)1, sizeof(Event));
    trace_each_line(trace, read_line, &reading);
    return !reading.failed;
}
