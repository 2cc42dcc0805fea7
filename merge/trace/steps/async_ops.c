/* On a CPU, XLA's event for an op covers only its launch if the op goes on in the thread pool. The
 * thread that finishes the op first runs the ops that waited for it, and only then records the
 * linked event "end: NAME". Here each such op is stretched to where it really ended. */
#include "merge/trace/steps/group_stages.h"

/* A thread that pauses for longer between two ops did other work in between. */
#define MAX_HANDOVER_PS INT64_C(500000000)

typedef struct {
    uint32_t op, end;
} AsyncOp;

typedef VEC(AsyncOp) AsyncOps;

static void find_async_ops(const Grouping *grouping, const Line *line, AsyncOps *found)
{
    const Event *events = grouping->trace->events;
    for (uint32_t i = line->first; i < line->end; i++) {
        if (!(events[i].flags & EVENT_HLO_OP))
            continue;
        EVENT_LIST_EACH(link, &grouping->links, grouping->first_link[i]) {
            const Event *end = &events[link->event];
            if (end->start_ps > event_end_ps(&events[i]) &&
                event_info(grouping, end)->meaning == MEANING_OP_END) {
                VEC_PUSH(found, (AsyncOp){i, link->event});
                break;
            }
        }
    }
}

/* A loop, a call or a branch runs the first op of its body during its own launch. */
static bool has_body(const Event *events, uint32_t op)
{
    for (uint32_t i = op + 1; i < events[op].after; i++) {
        if (events[i].flags & EVENT_HLO_OP)
            return true;
    }
    return false;
}

/* From the first to the last of the ops that the thread ran before it recorded the end. Those are
 * all the ops of the pool's task, or if the trace lacks its start, those that ran back to back. */
static Span ops_before_end(const Grouping *grouping, AsyncOp async, uint32_t floor)
{
    const Event *events = grouping->trace->events;
    int64_t launched_ps = event_end_ps(&events[async.op]);
    int64_t recorded_ps = events[async.end].start_ps;
    Span in_task = {recorded_ps, INT64_MIN}, back_to_back = {recorded_ps, recorded_ps};
    for (uint32_t i = async.end; i-- > floor;) {
        const Event *event = &events[i];
        EventMeaning meaning = event_info(grouping, event)->meaning;
        if (meaning == MEANING_REGION_START)
            return in_task.end_ps == INT64_MIN ? back_to_back : in_task;
        if (event->after > async.end || meaning == MEANING_REGION_STOP)
            break;
        if (!(event->flags & EVENT_HLO_OP))
            continue;
        if (event->start_ps < launched_ps)
            break;
        in_task = span_hull(in_task, (Span){event->start_ps, event_end_ps(event)});
        if (back_to_back.start_ps - event_end_ps(event) <= MAX_HANDOVER_PS)
            back_to_back.start_ps = event->start_ps;
    }
    return back_to_back;
}

static int by_end(const void *left, const void *right)
{
    const AsyncOp *a = left, *b = right;
    return COMPARE(a->end, b->end) ?: COMPARE(a->op, b->op);
}

/* The ops before the end of a loop may be its body or what follows it, so a loop lasts until the
 * last of them is over, which is an upper bound. */
static void stretch(Grouping *grouping, const Plane *plane, const AsyncOps *found)
{
    Trace *trace = grouping->trace;
    g_autofree int64_t *ends_ps = g_new(int64_t, found->count);
    const Line *line = plane->lines.at, *last_line = &VEC_LAST(&plane->lines);
    uint32_t floor = 0;
    for (size_t i = 0; i < found->count; i++) {
        AsyncOp async = found->at[i];
        while (line != last_line && line->end <= async.end)
            line++;
        Span before = ops_before_end(grouping, async, MAX(floor, line->first));
        if (has_body(trace->events, async.op)) {
            ends_ps[i] = before.end_ps;
            index_add(&trace->scattered_bodies, async.op, 0, 0);
        } else {
            ends_ps[i] = before.start_ps;
            floor = async.end;
        }
    }
    for (size_t i = 0; i < found->count; i++) {
        Event *op = &trace->events[found->at[i].op];
        op->duration_ps = ends_ps[i] - op->start_ps;
    }
}

void stretch_async_ops(Grouping *grouping)
{
    VEC_EACH(plane, &grouping->trace->planes) {
        AsyncOps found = {0};
        VEC_EACH(line, &plane->lines) {
            if (plane->kind == PLANE_HOST && (line->flags & EVENT_HLO_OP))
                find_async_ops(grouping, line, &found);
        }
        VEC_SORT(&found, by_end);
        if (found.count)
            stretch(grouping, plane, &found);
        VEC_FREE(&found);
    }
}
