#include "merge/summary/tensorflow/iterators.h"

#include "merge/dialect/tf_data.h"

enum { MAX_DEPTH = 100, VISITS_PER_EVENT = 16 };

static bool is_iterator(const Summarizer *summarizer, const Event *event)
{
    return event_info(summarizer->grouping, event)->op_kind == OP_DATASET;
}

static uint64_t integer_stat(const Summarizer *summarizer, const Event *event, StatKey key)
{
    return event_integer(summarizer->trace, summarizer->host, event, key);
}

uint64_t iterator_id(const Summarizer *summarizer, const Event *event)
{
    return integer_stat(summarizer, event, STAT_ID);
}

static void add_production(Iterators *iterators, const Event *produce)
{
    const Summarizer *summarizer = iterators->summarizer;
    const Event *events = summarizer->trace->events, *child = produce + 1;
    while (child < events + produce->after && !is_iterator(summarizer, child))
        child = events + child->after;
    if (child >= events + produce->after)
        return;
    uint32_t buffer = index_add(
        &iterators->buffers, integer_stat(summarizer, child, STAT_PARENT_ID),
        integer_stat(summarizer, produce, STAT_ELEMENT_ID), iterators->last_production.count);
    if (buffer == iterators->last_production.count)
        VEC_PUSH(&iterators->last_production, INDEX_NONE);
    VEC_PUSH(&iterators->productions,
             (Production){child - events, iterators->last_production.at[buffer]});
    iterators->last_production.at[buffer] = iterators->productions.count - 1;
}

static int compare_calls(const void *left, const void *right)
{
    const Event *a = *(const Event *const *)left, *b = *(const Event *const *)right;
    return COMPARE(a->start_ps, b->start_ps) ?: COMPARE(a, b);
}

Iterators iterators_find(const Summarizer *summarizer)
{
    const Trace *trace = summarizer->trace;
    Iterators iterators = {.summarizer = summarizer,
                           .visits_left = (size_t)trace->event_count * VISITS_PER_EVENT};
    g_autofree uint8_t *places = g_new(uint8_t, trace->types.count);
    for (size_t i = 0; i < trace->types.count; i++)
        places[i] = tf_data_iterator_place(&summarizer->grouping->ops[i]);
    VEC_EACH(line, &summarizer->host->lines) {
        if (!(line->meanings & MEANING_BIT(MEANING_ITERATOR)))
            continue;
        LINE_EACH(event, trace, line) {
            if (places[event->type] == ITERATOR_ROOT)
                VEC_PUSH(&iterators.calls, event);
            else if (places[event->type] == ITERATOR_DEVICE_SOURCE)
                index_add(&iterators.device_roots, integer_stat(summarizer, event, STAT_PARENT_ID),
                          0, 0);
            else if (event_info(summarizer->grouping, event)->meaning == MEANING_BUFFER_PRODUCE)
                add_production(&iterators, event);
        }
    }
    VEC_SORT(&iterators.calls, compare_calls);
    return iterators;
}

void iterators_clear(Iterators *iterators)
{
    VEC_FREE(&iterators->calls);
    VEC_FREE(&iterators->last_production);
    VEC_FREE(&iterators->productions);
    index_clear(&iterators->buffers);
    index_clear(&iterators->device_roots);
}

typedef struct {
    Iterators *iterators;
    IteratorVisit *visit;
    void *context;
} Walk;

static void walk_event(const Walk *walk, const Event *event, bool blocking, int depth);

/* Returns the time in which the two overlap, which is not the parent's own. */
static int64_t walk_child(const Walk *walk, const Event *parent, const Event *child, bool blocking,
                          int depth)
{
    int64_t overlap_ps =
        MIN(event_end_ps(parent), event_end_ps(child)) - MAX(parent->start_ps, child->start_ps);
    walk_event(walk, child, blocking && overlap_ps > 0, depth + 1);
    return MAX(overlap_ps, 0);
}

static uint32_t last_production_for(const Iterators *iterators, const Event *stage,
                                    const Event *consume)
{
    uint32_t buffer = index_find(&iterators->buffers, iterator_id(iterators->summarizer, stage),
                                 integer_stat(iterators->summarizer, consume, STAT_ELEMENT_ID));
    return buffer == INDEX_NONE ? INDEX_NONE : iterators->last_production.at[buffer];
}

static void walk_event(const Walk *walk, const Event *event, bool blocking, int depth)
{
    Iterators *iterators = walk->iterators;
    const Summarizer *summarizer = iterators->summarizer;
    const Event *events = summarizer->trace->events;
    int64_t self_ps = event->duration_ps;
    for (const Event *child = event + 1; child < events + event->after;
         child = events + child->after) {
        if (depth == MAX_DEPTH || !iterators->visits_left)
            break;
        iterators->visits_left--;
        if (is_iterator(summarizer, child))
            self_ps -= walk_child(walk, event, child, blocking, depth);
        if (event_info(summarizer->grouping, child)->meaning != MEANING_BUFFER_CONSUME)
            continue;
        for (uint32_t i = last_production_for(iterators, event, child);
             i != INDEX_NONE && iterators->visits_left; i = iterators->productions.at[i].earlier) {
            iterators->visits_left--;
            self_ps -= walk_child(walk, event, &events[iterators->productions.at[i].event],
                                  blocking, depth);
        }
    }
    walk->visit(walk->context, event, MAX(self_ps, 0), blocking);
}

void iterators_walk(Iterators *iterators, const Event *call, IteratorVisit *visit, void *context)
{
    walk_event(&(Walk){iterators, visit, context}, call, true, 0);
}

bool iterator_lacks_producer(const Iterators *iterators, const Event *event)
{
    const Event *events = iterators->summarizer->trace->events;
    for (const Event *child = event + 1; child < events + event->after;
         child = events + child->after) {
        if (event_info(iterators->summarizer->grouping, child)->meaning == MEANING_BUFFER_CONSUME &&
            last_production_for(iterators, event, child) == INDEX_NONE)
            return true;
    }
    return false;
}
