/* The tree of tf.data iterator events behind one request for an element. */
#pragma once

#include "merge/summary/summarizer.h"

typedef struct {
    uint32_t event, earlier;
} Production;

typedef struct {
    const Summarizer *summarizer;
    /* The calls: events of iterators that are the root of a pipeline, in order of start. */
    VEC(const Event *) calls;
    /* What filled each stage's buffer, by the stage's id and the element's. */
    Index buffers;
    VEC(uint32_t) last_production;
    VEC(Production) productions;
    /* The ids of the roots of pipelines that feed a device. */
    Index device_roots;
    /* Links from a damaged trace could make walks go on without end. */
    size_t visits_left;
} Iterators;

Iterators iterators_find(const Summarizer *summarizer);
void iterators_clear(Iterators *iterators);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Iterators, iterators_clear)

/* `blocking` says whether the call had to wait for this event. */
typedef void IteratorVisit(void *context, const Event *event, int64_t self_ps, bool blocking);

/* Visits the call's own event and all that worked for it, on any thread. */
void iterators_walk(Iterators *iterators, const Event *call, IteratorVisit *visit, void *context);

/* Whether the event took an element from its buffer whose making the trace lacks. */
bool iterator_lacks_producer(const Iterators *iterators, const Event *event);

uint64_t iterator_id(const Summarizer *summarizer, const Event *event);
