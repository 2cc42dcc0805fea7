#include "merge/import/kineto/join.h"

#include "merge/dialect/python.h"
#include "merge/dialect/pytorch.h"

/* What is around an event on its thread. Texts, but for `message`, which is as in an event. */
typedef struct {
    int64_t end_ns;
    uint32_t op, annotation, source, message;
} Surroundings;

/* This op only carries the arguments of the collective around it. */
#define MESSAGE_OP "record_param_comms"

typedef struct {
    Recording *recording;
    VEC(Surroundings) open;
    Index sources;  /* from a frame's name to its FILE:LINE, or NO_TEXT if it is not the user's */
    Index launches; /* from a correlation to its place in `launchers` */
    VEC(RecordedEvent *) launchers;
} Joiner;

static int compare_events(const void *left, const void *right)
{
    const RecordedEvent *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->category == CATEGORY_RUNTIME, b->category == CATEGORY_RUNTIME);
}

static uint32_t source_of_frame(Joiner *joiner, uint32_t name)
{
    uint32_t source = index_find(&joiner->sources, name, 0);
    if (source != INDEX_NONE)
        return source;
    g_auto(PythonFrame) frame = python_frame_parse(recording_text(joiner->recording, name));
    return index_add(&joiner->sources, name, 0,
                     frame.where && !frame.is_framework
                         ? recording_intern(joiner->recording, frame.where, strlen(frame.where))
                         : NO_TEXT);
}

/* The op around a backend's annotation knows the group, which the annotation does not. */
static uint32_t better_message(const Recording *recording, uint32_t outer, uint32_t inner)
{
    return !inner || (outer && recording->messages.at[outer - 1].group != NO_TEXT &&
                      recording->messages.at[inner - 1].group == NO_TEXT)
               ? outer
               : inner;
}

static void join_thread(Joiner *joiner, Track *thread)
{
    joiner->open.count = 0;
    VEC_PUSH(&joiner->open, (Surroundings){INT64_MAX});
    VEC_EACH(event, &thread->events) {
        while (joiner->open.count > 1 &&
               VEC_LAST(&joiner->open).end_ns < event->start_ns + !!event->duration_ns)
            joiner->open.count--;
        Surroundings around = VEC_LAST(&joiner->open);
        event->op = around.op ?: around.annotation;
        event->source = around.source;
        if (event->category == CATEGORY_RUNTIME && event->correlation) {
            event->message = around.message;
            if (index_add(&joiner->launches, event->correlation, 0, joiner->launchers.count) ==
                joiner->launchers.count)
                VEC_PUSH(&joiner->launchers, event);
        }
        /* Every call has one, but only a launch keeps it. A copy gets it back from its stream. */
        if (event->correlation && !strstr(recording_text(joiner->recording, event->name), "Launch"))
            event->correlation = 0;
        if (event->category > CATEGORY_PYTHON)
            continue;
        int64_t step;
        joiner->recording->has_step_markers |=
            pytorch_step_number(recording_text(joiner->recording, event->name), &step);
        around.end_ns = recorded_end_ns(event);
        around.message = better_message(joiner->recording, around.message, event->message);
        if (event->category == CATEGORY_PYTHON)
            around.source = source_of_frame(joiner, event->name) ?: around.source;
        else if (event->category != CATEGORY_OP)
            around.annotation = event->name;
        else if (!g_str_equal(recording_text(joiner->recording, event->name), MESSAGE_OP))
            around.op = event->name;
        VEC_PUSH(&joiner->open, around);
    }
}

/* A launch waits if the queue is full, and a copy from or to pageable memory waits for its turn. */
static bool was_blocked(const Recording *recording, const RecordedEvent *launch,
                        const RecordedEvent *work)
{
    enum { LONG_CALL_NS = 50000, DEEP_QUEUE_NS = 1000000 };
    if (launch->duration_ns < LONG_CALL_NS ||
        strstr(recording_text(recording, launch->name), "Graph"))
        return false;
    return recorded_end_ns(work) <= recorded_end_ns(launch)
               ? work->category == CATEGORY_COPY && work->queued_ns > launch->duration_ns / 2
               : work->queued_ns - launch->duration_ns > DEEP_QUEUE_NS;
}

static void join_stream(const Joiner *joiner, Track *stream, uint32_t unknown_op)
{
    VEC_EACH(event, &stream->events) {
        uint32_t position = index_find(&joiner->launches, event->correlation, 0);
        if (position == INDEX_NONE) {
            event->op = unknown_op;
            event->queued_ns = -1;
            continue;
        }
        RecordedEvent *launch = joiner->launchers.at[position];
        launch->correlation = event->correlation;
        event->op = launch->op ?: launch->name;
        event->source = launch->source;
        event->queued_ns = MAX(event->start_ns - launch->start_ns, 0);
        if (was_blocked(joiner->recording, launch, event))
            launch->category = CATEGORY_BLOCKED;
        event->message = event->message ?: launch->message;
    }
}

void recording_join(Recording *recording)
{
    static const char unknown[] = "(launch not recorded)";
    Joiner joiner = {recording};
    VEC_EACH(track, &recording->tracks) {
        VEC_SORT(&track->events, compare_events);
        if (track->device < 0)
            join_thread(&joiner, track);
    }
    VEC_EACH(track, &recording->tracks) {
        if (track->device >= 0)
            join_stream(&joiner, track, recording_intern(recording, unknown, strlen(unknown)));
    }
    VEC_FREE(&joiner.open);
    VEC_FREE(&joiner.launchers);
    index_clear(&joiner.sources);
    index_clear(&joiner.launches);
}
