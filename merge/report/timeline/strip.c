#include "merge/report/timeline/strip.h"

#include <math.h>

enum { NO_LABEL = 0 };

typedef struct {
    const Graph *graph;
    Strip *strip;
    const Segment *host, *host_end; /* those that have not been passed */
} Painter;

static bool are_alike(const Span *a, const Span *b)
{
    return a->part == b->part && a->label == b->label && a->meeting == b->meeting;
}

/* What would end before the strip does is left out. */
static void extend(Strip *strip, Span span)
{
    if (span.end_ns <= strip_end_ns(strip))
        return;
    if (strip->spans.count && are_alike(&VEC_LAST(&strip->spans), &span))
        VEC_LAST(&strip->spans).end_ns = span.end_ns;
    else
        VEC_PUSH(&strip->spans, span);
}

static void idle_until(Painter *painter, int64_t end_ns)
{
    for (; painter->host != painter->host_end; painter->host++) {
        const Segment *segment = painter->host;
        extend(painter->strip,
               (Span){MIN(segment->end_ns, end_ns), budget_part_of(painter->graph, segment),
                      segment->label, INDEX_NONE});
        if (segment->end_ns >= end_ns)
            return;
    }
    extend(painter->strip, (Span){end_ns, PART_UNKNOWN, NO_LABEL, INDEX_NONE});
}

/* The caller frees the copy. */
static Segment *replay_lane(const Graph *graph, const Lane *lane, const Replayed *replayed)
{
    size_t count = lane->end - lane->first;
    Segment *segments = g_memdup2(graph->segments.at + lane->first, count * sizeof *segments);
    for (size_t i = 1; i < count; i++) {
        Segment *segment = &segments[i];
        int64_t own_ns = segment_own_ns(segment);
        own_ns -= MIN(llroundf(replayed->cuts_ns[lane->first + i]), own_ns);
        segment->end_ns -= llround(replayed->gains_ns[lane->first + i]);
        segment->ready_ns = segment->end_ns - own_ns;
    }
    return segments;
}

static void paint_segment(Painter *painter, const Segment *segment, uint32_t position)
{
    LabelKind kind = segment_kind(painter->graph, segment);
    if (kind == LABEL(IDLE)) {
        idle_until(painter, segment->end_ns);
        return;
    }
    uint32_t meeting = kind == LABEL(MEETING) ? position : INDEX_NONE;
    extend(painter->strip, (Span){segment->ready_ns, PART_WAITING, segment->label, meeting});
    extend(painter->strip, (Span){segment->end_ns, budget_part_of(painter->graph, segment),
                                  segment->label, meeting});
}

void strip_fill(Strip *strip, const Grounds *grounds, const Lane *core, const Replayed *replayed)
{
    const Graph *graph = grounds->graph;
    Window window = budget_trace_window(graph, &grounds->stall, core->trace);
    g_autofree Segment *core_copy = replayed ? replay_lane(graph, core, replayed) : NULL,
                       *host_copy = NULL;
    const Segment *segments = core_copy ?: graph->segments.at + core->first;
    size_t count = core->end - core->first;
    Painter painter = {graph, strip};
    if (graph->traces[core->trace].host != INDEX_NONE) {
        const Lane *host = &graph->lanes.at[graph->traces[core->trace].host];
        host_copy = replayed ? replay_lane(graph, host, replayed) : NULL;
        painter.host = host_copy ?: graph->segments.at + host->first;
        painter.host_end = painter.host + (host->end - host->first);
    }
    strip->spans.count = 0;
    /* A replay may begin the first work sooner. */
    strip->start_ns = count > 1 ? MIN(window.start_ns, segments[1].end_ns) : window.start_ns;
    for (size_t i = 1; i < count; i++)
        paint_segment(&painter, &segments[i], core->first + i);
    int64_t end_ns =
        window.end_ns - (graph->segments.at[core->end - 1].end_ns - segments[count - 1].end_ns);
    if (grounds->stall.is_silent[core->trace])
        extend(strip, (Span){end_ns, PART_STALLED, NO_LABEL, INDEX_NONE});
    else
        idle_until(&painter, end_ns);
}

static void add_sums(Strip *strip, int64_t sums_ns[PART_COUNT])
{
    for (BudgetPart part = 0; part < PART_COUNT; part++) {
        extend(strip, (Span){strip_end_ns(strip) + sums_ns[part], part, NO_LABEL, INDEX_NONE});
        sums_ns[part] = 0;
    }
}

void strip_pool(Strip *strip, int64_t stretch_ns)
{
    Strip pooled = {strip->start_ns};
    int64_t sums_ns[PART_COUNT] = {0}, start_ns = strip->start_ns;
    VEC_EACH(span, &strip->spans) {
        bool is_long = span->end_ns - start_ns >= stretch_ns;
        if (is_long || start_ns - strip_end_ns(&pooled) >= stretch_ns)
            add_sums(&pooled, sums_ns);
        if (is_long)
            extend(&pooled, *span);
        else
            sums_ns[span->part] += span->end_ns - start_ns;
        start_ns = span->end_ns;
    }
    add_sums(&pooled, sums_ns);
    strip_clear(strip);
    *strip = pooled;
}

void strip_clear(Strip *strip)
{
    VEC_FREE(&strip->spans);
}
