/* gloo runs a collective beside the thread that asked for it, and nothing records that thread's
 * wait. It shows as a time in which no event of the thread begins or ends, up to the call's end. */
#include "merge/trace/steps/group_stages.h"

/* Shorter silence is the thread's ordinary pace. */
#define MIN_SILENCE_PS INT64_C(20000000)
/* A call may wake its thread, and then wait this long for a core to close its own event. */
#define MAX_CLOSING_PS INT64_C(10000000000)

enum { MAX_SILENCES_BACK = 64 };

typedef struct {
    int64_t end_ps;
    bool computes; /* an op that has asked for no collective, whose silence is its own work */
    bool excludes_waits;
} OpenEvent;

typedef struct {
    VEC(OpenEvent) open;
    int64_t now_ps;
    VEC(Span) silences;
    VEC(int64_t) launches;
} Listener;

static void pass_time(Listener *listener, int64_t time_ps)
{
    const OpenEvent *inner = &VEC_LAST(&listener->open);
    if (time_ps - listener->now_ps >= MIN_SILENCE_PS && !inner->computes && !inner->excludes_waits)
        VEC_PUSH(&listener->silences, (Span){listener->now_ps, time_ps});
    listener->now_ps = MAX(listener->now_ps, time_ps);
}

static void close_until(Listener *listener, int64_t time_ps)
{
    for (; listener->open.count > 1 && VEC_LAST(&listener->open).end_ps <= time_ps;
         listener->open.count--)
        pass_time(listener, VEC_LAST(&listener->open).end_ps);
    pass_time(listener, time_ps);
}

static bool launches_kernel(const Trace *trace, const Event *event)
{
    bool any = false;
    for (const Event *inner = event; inner < trace->events + event->after; inner++)
        any |= inner->flags & EVENT_CORRELATED;
    return any;
}

static void listen_to(const Grouping *grouping, const Line *line, Listener *listener)
{
    const uint32_t excluding = MEANING_BIT(MEANING_INPUT_WAIT) | MEANING_BIT(MEANING_COMPILE) |
                               MEANING_BIT(MEANING_GARBAGE_COLLECTION);
    const Event *events = grouping->trace->events;
    VEC_PUSH(&listener->open, (OpenEvent){INT64_MAX});
    listener->now_ps = events[line->first].start_ps;
    for (uint32_t i = line->first; i < line->end;) {
        const Event *event = &events[i++];
        EventMeaning meaning = event_info(grouping, event)->meaning;
        if ((event->flags & EVENT_ASYNC) || meaning == MEANING_STEP)
            continue;
        close_until(listener, event->start_ps);
        if (meaning == MEANING_COLLECTIVE_LAUNCH) {
            i = event->after;
            if (!launches_kernel(grouping->trace, event))
                VEC_PUSH(&listener->launches, event->start_ps);
            for (size_t level = listener->open.count; level-- && listener->open.count - level < 8;)
                listener->open.at[level].computes = false;
        }
        VEC_PUSH(&listener->open, (OpenEvent){event_end_ps(event), meaning == MEANING_DIRECT_OP,
                                              VEC_LAST(&listener->open).excludes_waits ||
                                                  (MEANING_BIT(meaning) & excluding)});
    }
    close_until(listener, INT64_MAX);
}

static Span find_wait(const Listener *listener, const Event *call)
{
    int64_t end_ps = event_end_ps(call);
    size_t low = 0, high = listener->silences.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (listener->silences.at[middle].start_ps < end_ps)
            low = middle + 1;
        else
            high = middle;
    }
    Span best = {end_ps, end_ps};
    for (size_t i = low; i-- && low - i <= MAX_SILENCES_BACK;) {
        Span wait = {listener->silences.at[i].start_ps,
                     MIN(listener->silences.at[i].end_ps, end_ps)};
        int64_t closing_ps = end_ps - wait.end_ps;
        if (closing_ps > MAX_CLOSING_PS || wait.end_ps <= call->start_ps)
            break;
        if (closing_ps <= (wait.end_ps - MAX(wait.start_ps, call->start_ps)) / 2 &&
            span_length(wait) > span_length(best))
            best = wait;
    }
    return best;
}

static int compare_calls(const void *left, const void *right)
{
    const Event *a = ((const CollectiveWait *)left)->call,
                *b = ((const CollectiveWait *)right)->call;
    return COMPARE(a->start_ps, b->start_ps) ?: COMPARE(a, b);
}

void find_collective_waits(Grouping *grouping)
{
    CollectiveWaits *waits = &grouping->collective_waits;
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (!grouping->direct_loop || !(line->meanings & MEANING_BIT(MEANING_COLLECTIVE)))
                continue;
            LINE_EACH(event, grouping->trace, line) {
                if (event_info(grouping, event)->meaning == MEANING_COLLECTIVE)
                    VEC_PUSH(waits, (CollectiveWait){plane, event});
            }
        }
    }
    if (!waits->count)
        return;
    VEC_SORT(waits, compare_calls);
    Listener listener = {0};
    listen_to(grouping, grouping->direct_loop, &listener);
    /* The calls of other threads, such as one that saves in the background, hold up nothing. */
    size_t kept = 0;
    VEC_EACH(wait, waits) {
        if (kept < listener.launches.count && listener.launches.at[kept] <= wait->call->start_ps)
            waits->at[kept++] =
                (CollectiveWait){wait->plane, wait->call, find_wait(&listener, wait->call)};
    }
    waits->count = kept;
    VEC_FREE(&listener.open);
    VEC_FREE(&listener.silences);
    VEC_FREE(&listener.launches);
}
