/* The loader's hot loop. It looks at each stat's id, and at values only for the ends of links. */
#include "merge/trace/events.h"

#include <sys/mman.h>

#include "merge/trace/stats.h"

enum { UNNAMED_TYPE = 0, HUGE_PAGE_BYTES = 2 << 20, EVENTS_PER_THREAD = 1 << 17 };

typedef struct {
    Trace *trace;
    const Plane *plane;
    Line *line;
    bool failed;
} Job;

typedef struct {
    uint64_t of[STAT_LAST_LINK + 1];
    uint64_t present;
} LinkValues;

/* Of a row of alike events in one iteration, the last stands for all that produce. */
static inline void add_iteration(const Job *job, const LinkValues *values, uint32_t event)
{
    LinkEnds *ends = &job->line->iterations;
    uint64_t key = values->of[STAT_ID] + values->of[STAT_ITER_NUM] * 0x9e3779b97f4a7c15;
    const Event *events = job->trace->events;
    if (ends->count && VEC_LAST(ends).id == key && (values->present >> STAT_CONSUMER_ID & 1) &&
        events[VEC_LAST(ends).event].type == events[event].type)
        ends->count--;
    VEC_PUSH(ends, (LinkEnd){key, LINK_ITERATION, event});
}

static inline void add_link_ends(const Job *job, const LinkValues *values, uint32_t event)
{
    Line *line = job->line;
    const uint64_t *of = values->of;
    if (values->present >> STAT_PRODUCER_ID & 1)
        VEC_PUSH(&line->producers,
                 (LinkEnd){of[STAT_PRODUCER_ID], (uint16_t)of[STAT_PRODUCER_TYPE], event});
    if (values->present >> STAT_CONSUMER_ID & 1)
        VEC_PUSH(&line->consumers,
                 (LinkEnd){of[STAT_CONSUMER_ID], (uint16_t)of[STAT_CONSUMER_TYPE], event});
    if (values->present >> STAT_CORRELATION_ID & 1) {
        LinkEnds *ends = job->plane->kind == PLANE_HOST ? &line->producers : &line->consumers;
        VEC_PUSH(ends, (LinkEnd){of[STAT_CORRELATION_ID], LINK_CORRELATION, event});
    }
    if (values->present >> STAT_ITER_NUM & 1)
        add_iteration(job, values, event);
}

static inline __attribute__((always_inline)) void read_stats(const Job *job, Wire stats,
                                                             uint32_t event)
{
    LinkValues values = {0};
    uint8_t flags = 0;
    for (Wire stat; xspace_next_stat(&stats, XEVENT_STAT, &stat);) {
        const StatType *type = plane_stat_type(job->plane, xspace_stat_id(stat));
        if (!type)
            continue;
        flags |= type->flags;
        if (type->key != STAT_OTHER && type->key <= STAT_LAST_LINK) {
            values.of[type->key] = xspace_stat_bits(stat, job->line->body.end);
            values.present |= 1u << type->key;
        }
    }
    if (values.present)
        add_link_ends(job, &values, event);
    job->line->flags |= flags;
    job->trace->events[event].flags = values.of[STAT_ASYNC] ? flags : flags & ~EVENT_ASYNC;
}

static int compare_events(const void *left, const void *right)
{
    const Event *a = left, *b = right;
    int order = COMPARE(a->start_ps, b->start_ps) ?: COMPARE(b->duration_ps, a->duration_ps);
    return order ?: COMPARE((uint64_t)a->offset, (uint64_t)b->offset);
}

/* Link ends refer to events by position, so they are made again. */
static void sort_line(const Job *job)
{
    Line *line = job->line;
    Event *events = job->trace->events;
    SORT(events + line->first, line->end - line->first, compare_events);
    line->producers.count = line->consumers.count = line->iterations.count = 0;
    for (uint32_t i = line->first; i < line->end; i++) {
        events[i].after = i + 1;
        read_stats(job, event_stats(job->trace, job->plane, &events[i]).rest, i);
    }
}

static void read_line(void *data, G_GNUC_UNUSED void *context)
{
    Job *job = data;
    const Trace *trace = job->trace;
    const Line *line = job->line;
    Wire wire = line->body;
    int64_t last_start_ps = INT64_MIN, last_duration_ps = 0;
    bool sorted = true;
    for (uint32_t i = line->first; i < line->end; i++) {
        XEvent raw;
        if (!xspace_next_event(&wire, &raw)) {
            job->failed = true;
            return;
        }
        uint32_t type = id_table_find(&job->plane->type_ids, raw.metadata_id);
        int64_t start_ps = line->timestamp_ps + raw.offset_ps,
                duration_ps = MAX(raw.duration_ps, 0);
        trace->events[i] = (Event){.start_ps = start_ps,
                                   .duration_ps = duration_ps,
                                   .offset = raw.length - trace->bytes.at,
                                   .type = type == INDEX_NONE ? UNNAMED_TYPE : type,
                                   .after = i + 1,
                                   .group = GROUP_NONE};
        if (!wire_done(&raw.stats))
            read_stats(job, raw.stats, i);
        if (G_UNLIKELY(start_ps <= last_start_ps))
            sorted &= start_ps == last_start_ps && duration_ps <= last_duration_ps;
        last_start_ps = start_ps;
        last_duration_ps = duration_ps;
    }
    if (!sorted)
        sort_line(job);
}

/* Faulting a large array in by small pages takes nearly as long as filling it. */
static Event *allocate_events(size_t count)
{
    size_t bytes = (count + 1) * sizeof(Event);
    if (bytes < HUGE_PAGE_BYTES)
        return g_aligned_alloc(1, bytes, sizeof(Event));
    Event *events = g_aligned_alloc(1, bytes, HUGE_PAGE_BYTES);
    madvise(events, bytes, MADV_HUGEPAGE);
    return events;
}

bool events_read(Trace *trace, unsigned threads)
{
    trace->events = allocate_events(trace->event_count);
    VEC(Job) jobs = {0};
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines)
            VEC_PUSH(&jobs, (Job){trace, plane, line});
    }
    threads = MIN(threads, trace->event_count / EVENTS_PER_THREAD);
    GThreadPool *pool =
        threads > 1 ? g_thread_pool_new(read_line, NULL, threads, TRUE, NULL) : NULL;
    VEC_EACH(job, &jobs) {
        if (pool)
            g_thread_pool_push(pool, job, NULL);
        else
            read_line(job, NULL);
    }
    if (pool)
        g_thread_pool_free(pool, FALSE, TRUE);
    bool whole = true;
    VEC_EACH(job, &jobs)
        whole &= !job->failed;
    VEC_FREE(&jobs);
    return whole;
}
