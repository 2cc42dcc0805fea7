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
    Work flat;
    int64_t now_ps, until_ps[TIME_KIND_COUNT];
    unsigned open_kinds;
} Painter;

static inline void paint_until(Painter *painter, int64_t limit_ps)
{
    while (painter->open_kinds && painter->now_ps < limit_ps) {
        TimeKind top = g_bit_storage(painter->open_kinds) - 1;
        int64_t end_ps = MIN(painter->until_ps[top], limit_ps);
        if (end_ps > painter->now_ps) {
            VEC_PUSH(&painter->flat.slices, (Slice){{painter->now_ps, end_ps}, top});
            painter->now_ps = end_ps;
        }
        if (painter->until_ps[top] <= painter->now_ps)
            painter->open_kinds &= ~(1u << top);
    }
    painter->now_ps = limit_ps;
}

void work_flatten(Work *work)
{
    Painter painter = {0};
    sort_by_start(work);
    VEC_EACH(slice, &work->slices) {
        paint_until(&painter, slice->span.start_ps);
        int64_t *until_ps = &painter.until_ps[slice->kind];
        bool is_open = painter.open_kinds >> slice->kind & 1;
        *until_ps = is_open ? MAX(*until_ps, slice->span.end_ps) : slice->span.end_ps;
        painter.open_kinds |= 1u << slice->kind;
    }
    paint_until(&painter, INT64_MAX);
    g_free(work->slices.at);
    work->slices = painter.flat.slices;
}

static inline int64_t overlap_ps(Span a, Span b)
{
    return MAX(MIN(a.end_ps, b.end_ps) - MAX(a.start_ps, b.start_ps), 0);
}

/* Counts both in full, and then takes back what the higher kind hides of the lower. */
void work_total(const Work *first, const Work *second, Span span, int64_t time_ps[TIME_KIND_COUNT])
{
    VEC_EACH(slice, &first->slices)
        time_ps[slice->kind] += overlap_ps(slice->span, span);
    size_t next = 0;
    VEC_EACH(slice, &second->slices) {
        Span clipped = {MAX(slice->span.start_ps, span.start_ps),
                        MIN(slice->span.end_ps, span.end_ps)};
        time_ps[slice->kind] += MAX(span_length(clipped), 0);
        for (; next < first->slices.count; next++) {
            const Slice *other = &first->slices.at[next];
            time_ps[MIN(slice->kind, other->kind)] -= overlap_ps(other->span, clipped);
            if (other->span.end_ps > slice->span.end_ps)
                break;
        }
    }
    time_ps[TIME_UNKNOWN] = span_length(span);
    for (TimeKind kind = TIME_UNKNOWN + 1; kind < TIME_KIND_COUNT; kind++)
        time_ps[TIME_UNKNOWN] -= time_ps[kind];
}
