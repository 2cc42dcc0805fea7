#include "merge/summary/slices.h"

static size_t end_of_run(const Slice *slices, size_t first, size_t count)
{
    size_t end = MIN(first + 1, count);
    while (end < count && slices[end - 1].span.start_ps <= slices[end].span.start_ps)
        end++;
    return end;
}

/* Each line gave a run that is in order, so merging those is all the sorting there is. */
static void sort_by_start(Work *work)
{
    size_t count = work->slices.count;
    while (end_of_run(work->slices.at, 0, count) < count) {
        g_autofree Slice *from = work->slices.at;
        Slice *to = work->slices.at = g_new(Slice, count);
        work->slices.capacity = count;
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
    Slice *next;
    int64_t now_ps;
    unsigned open_kinds;
} Painter;

static inline void paint_until(Painter *painter, const int64_t *until_ps, int64_t limit_ps)
{
    while (painter->open_kinds && painter->now_ps < limit_ps) {
        TimeKind top = g_bit_storage(painter->open_kinds) - 1;
        int64_t end_ps = MIN(until_ps[top], limit_ps);
        if (end_ps > painter->now_ps) {
            *painter->next++ = (Slice){{painter->now_ps, end_ps}, top};
            painter->now_ps = end_ps;
        }
        if (until_ps[top] <= painter->now_ps)
            painter->open_kinds &= ~(1u << top);
    }
    painter->now_ps = limit_ps;
}

static bool is_flat(const Work *work)
{
    for (size_t i = 1; i < work->slices.count; i++) {
        if (work->slices.at[i].span.start_ps < work->slices.at[i - 1].span.end_ps)
            return false;
    }
    return true;
}

void work_flatten(Work *work)
{
    if (is_flat(work))
        return;
    sort_by_start(work);
    /* Each piece ends where a slice starts or ends. */
    size_t capacity = 2 * work->slices.count;
    Slice *flat = g_new(Slice, capacity);
    const Slice *end = work->slices.at + work->slices.count;
    Painter painter = {flat};
    int64_t until_ps[TIME_KIND_COUNT];
    for (const Slice *slice = work->slices.at; slice != end; slice++) {
        paint_until(&painter, until_ps, slice->span.start_ps);
        if (!painter.open_kinds && slice + 1 != end &&
            slice->span.end_ps <= slice[1].span.start_ps) {
            *painter.next++ = *slice;
            continue;
        }
        bool is_open = painter.open_kinds >> slice->kind & 1;
        until_ps[slice->kind] =
            is_open ? MAX(until_ps[slice->kind], slice->span.end_ps) : slice->span.end_ps;
        painter.open_kinds |= 1u << slice->kind;
    }
    paint_until(&painter, until_ps, INT64_MAX);
    g_free(work->slices.at);
    work->slices.count = work->slices.capacity = painter.next - flat;
    work->slices.at = g_renew(Slice, flat, work->slices.count);
}

/* Counts a span as `kind`, but for where `work` has a higher one. Spans must come in order. */
static inline void total_span(const Work *work, size_t *next, Span span, TimeKind kind,
                              int64_t *restrict time_ps)
{
    int64_t rest_ps = span_length(span);
    if (rest_ps <= 0)
        return;
    const Slice *slices = work->slices.at;
    size_t i = *next, count = kind < work->highest ? work->slices.count : 0;
    while (i < count && slices[i].span.end_ps <= span.start_ps)
        i++;
    for (; i < count && slices[i].span.start_ps < span.end_ps; i++) {
        int64_t overlap_ps =
            MIN(slices[i].span.end_ps, span.end_ps) - MAX(slices[i].span.start_ps, span.start_ps);
        time_ps[MAX(slices[i].kind, kind)] += overlap_ps;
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
    VEC_EACH(slice, &second->slices) {
        int64_t start_ps = MIN(MAX(slice->span.start_ps, now_ps), span.end_ps);
        int64_t end_ps = MIN(MAX(slice->span.end_ps, start_ps), span.end_ps);
        total_span(first, &next, (Span){now_ps, start_ps}, TIME_UNKNOWN, time_ps);
        total_span(first, &next, (Span){start_ps, end_ps}, slice->kind, time_ps);
        now_ps = end_ps;
    }
    total_span(first, &next, (Span){now_ps, span.end_ps}, TIME_UNKNOWN, time_ps);
}
