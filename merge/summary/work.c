#include "merge/summary/work.h"

static size_t end_of_run(const WorkSpan *spans, size_t first, size_t count)
{
    size_t end = MIN(first + 1, count);
    while (end < count && spans[end - 1].span.start_ps <= spans[end].span.start_ps)
        end++;
    return end;
}

/* Each line gave a run that is in order, so merging those is all the sorting there is. */
static void sort_by_start(Work *work)
{
    size_t count = work->spans.count;
    while (end_of_run(work->spans.at, 0, count) < count) {
        g_autofree WorkSpan *from = work->spans.at;
        WorkSpan *to = work->spans.at = g_new(WorkSpan, count);
        work->spans.capacity = count;
        for (size_t left = 0; left < count;) {
            size_t middle = end_of_run(from, left, count), end = end_of_run(from, middle, count);
            for (size_t right = middle; left < middle || right < end;) {
                bool from_left = right == end || (left < middle && from[left].span.start_ps <=
                                                                       from[right].span.start_ps);
                *to++ = from[from_left ? left++ : right++];
            }
            left = end;
        }
    }
}

typedef struct {
    WorkSpan *next;
    int64_t now_ps;
    unsigned open_kinds;
} Painter;

static inline void paint_until(Painter *painter, const int64_t *until_ps, int64_t limit_ps)
{
    while (painter->open_kinds && painter->now_ps < limit_ps) {
        TimeKind top = g_bit_storage(painter->open_kinds) - 1;
        int64_t end_ps = MIN(until_ps[top], limit_ps);
        if (end_ps > painter->now_ps) {
            *painter->next++ = (WorkSpan){{painter->now_ps, end_ps}, top};
            painter->now_ps = end_ps;
        }
        if (until_ps[top] <= painter->now_ps)
            painter->open_kinds &= ~(1u << top);
    }
    painter->now_ps = limit_ps;
}

static bool is_flat(const Work *work)
{
    for (size_t i = 1; i < work->spans.count; i++) {
        if (work->spans.at[i].span.start_ps < work->spans.at[i - 1].span.end_ps)
            return false;
    }
    return true;
}

void work_flatten(Work *work)
{
    if (is_flat(work))
        return;
    sort_by_start(work);
    /* Each piece ends where a span starts or ends. */
    size_t capacity = 2 * work->spans.count;
    WorkSpan *flat = g_new(WorkSpan, capacity);
    const WorkSpan *end = work->spans.at + work->spans.count;
    Painter painter = {flat};
    int64_t until_ps[TIME_KIND_COUNT];
    for (const WorkSpan *item = work->spans.at; item != end; item++) {
        paint_until(&painter, until_ps, item->span.start_ps);
        if (!painter.open_kinds && item + 1 != end && item->span.end_ps <= item[1].span.start_ps) {
            *painter.next++ = *item;
            continue;
        }
        bool is_open = painter.open_kinds >> item->kind & 1;
        until_ps[item->kind] =
            is_open ? MAX(until_ps[item->kind], item->span.end_ps) : item->span.end_ps;
        painter.open_kinds |= 1u << item->kind;
    }
    paint_until(&painter, until_ps, INT64_MAX);
    g_free(work->spans.at);
    work->spans.count = work->spans.capacity = painter.next - flat;
    work->spans.at = g_renew(WorkSpan, flat, work->spans.count);
}

static size_t count_ended_by(const Work *work, int64_t time_ps)
{
    size_t low = 0, high = work->spans.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (work->spans.at[middle].span.end_ps <= time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Work work_during(const Work *work, Span span)
{
    size_t first = count_ended_by(work, span.start_ps);
    size_t end = MIN(count_ended_by(work, span.end_ps) + 1, work->spans.count);
    return first < end ? (Work){{work->spans.at + first, end - first}, .highest = work->highest}
                       : (Work){0};
}

void works_flatten(Work *works, size_t count)
{
    for (size_t i = 0; i < count; i++)
        work_flatten(&works[i]);
}

void works_free(Work *works, size_t count)
{
    for (size_t i = 0; i < count; i++)
        VEC_FREE(&works[i].spans);
    g_free(works);
}

/* Counts a span as `kind`, but for where `work` has a higher one. Spans must come in order. */
static inline void total_span(const Work *work, size_t *next, Span span, TimeKind kind,
                              int64_t *restrict time_ps)
{
    int64_t rest_ps = span_length(span);
    if (rest_ps <= 0)
        return;
    const WorkSpan *spans = work->spans.at;
    size_t i = *next, count = kind < work->highest ? work->spans.count : 0;
    while (i < count && spans[i].span.end_ps <= span.start_ps)
        i++;
    for (; i < count && spans[i].span.start_ps < span.end_ps; i++) {
        int64_t overlap_ps =
            MIN(spans[i].span.end_ps, span.end_ps) - MAX(spans[i].span.start_ps, span.start_ps);
        time_ps[MAX(spans[i].kind, kind)] += overlap_ps;
        rest_ps -= overlap_ps;
    }
    /* The last may reach into the next span. */
    *next = i ? MAX(*next, i - 1) : 0;
    time_ps[kind] += rest_ps;
}

void work_total(const Work *first, const Work *second, Span span, int64_t time_ps[TIME_KIND_COUNT])
{
    size_t next = 0;
    int64_t now_ps = span.start_ps;
    VEC_EACH(item, &second->spans) {
        int64_t start_ps = MIN(MAX(item->span.start_ps, now_ps), span.end_ps);
        int64_t end_ps = MIN(MAX(item->span.end_ps, start_ps), span.end_ps);
        total_span(first, &next, (Span){now_ps, start_ps}, TIME_UNKNOWN, time_ps);
        total_span(first, &next, (Span){start_ps, end_ps}, item->kind, time_ps);
        now_ps = end_ps;
    }
    total_span(first, &next, (Span){now_ps, span.end_ps}, TIME_UNKNOWN, time_ps);
}
