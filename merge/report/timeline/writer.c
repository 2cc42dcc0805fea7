/* Writes the strips of as many cores as the budget allows, as recorded and as replayed. */
#include <math.h>

#include "merge/report/timeline/meetings.h"
#include "merge/verdict/graph/replay.h"

enum { MAX_SPANS = 90000, MAX_STRIPS = 512, MAX_REPLAYS = 3, MAX_PAINTS = 1000 };

typedef Podprof__PodTimeline__Strip StripMessage;

typedef struct {
    const Drawing *drawing;
    Index paints;
    Meetings meetings;
    size_t spans_allowed; /* in one strip */
} Writer;

static uint32_t paint_of(Writer *writer, const Span *span)
{
    const Drawing *drawing = writer->drawing;
    PodTimeline *out = drawing->out;
    uint32_t position = index_find(&writer->paints, span->part, span->label);
    if (position != INDEX_NONE)
        return position;
    /* Label 0 has no name. */
    uint32_t label = out->n_paints < MAX_PAINTS * drawing->room ? span->label : 0;
    out->names_are_cut |= label != span->label;
    position = index_add(&writer->paints, span->part, label, out->n_paints);
    if (position == out->n_paints) {
        Podprof__PodTimeline__Paint *paint =
            MESSAGE_ADD(drawing->arena, out, paints, podprof__pod_timeline__paint);
        paint->part = span->part;
        paint->name = report_shorten(drawing->graph->labels.at[label].label->name, drawing->arena);
        paint->where =
            report_shorten(drawing->graph->labels.at[label].label->where, drawing->arena);
    }
    return position;
}

static void fill_to_fit(const Writer *writer, Strip *strip, const Lane *lane,
                        const Replayed *replayed)
{
    const Drawing *drawing = writer->drawing;
    strip_fill(strip, drawing->grounds, lane, replayed);
    /* Unsigned, since absurd times in a file may be further apart than a signed number holds. */
    uint64_t length_ns = strip_end_ns(strip) - strip->start_ns;
    for (size_t stretches = writer->spans_allowed;
         strip->spans.count > writer->spans_allowed && stretches > 1; stretches /= 2) {
        strip_fill(strip, drawing->grounds, lane, replayed);
        strip_pool(strip, length_ns / stretches);
        drawing->out->pooled_ms =
            MAX(drawing->out->pooled_ms, (double)length_ns / stretches * MS_PER_NS);
    }
}

static StripMessage *write_strip(Writer *writer, uint32_t core, const Replayed *replayed)
{
    const Drawing *drawing = writer->drawing;
    g_auto(Strip) strip = {0};
    fill_to_fit(writer, &strip, drawing->cores.at[core].lane, replayed);
    StripMessage *out = MESSAGE_NEW(drawing->arena, podprof__pod_timeline__strip);
    out->core = core;
    out->start_ms = strip.start_ns * MS_PER_NS;
    float *row = report_matrix(&out->spans, 3 * strip.spans.count, drawing->arena);
    VEC_EACH(span, &strip.spans) {
        uint32_t meeting = replayed ? INDEX_NONE : meetings_add(&writer->meetings, span);
        *row++ = (span->end_ns - strip.start_ns) * MS_PER_NS;
        *row++ = paint_of(writer, span);
        *row++ = meeting == INDEX_NONE ? NAN : meeting;
    }
    return out;
}

static Podprof__PodTimeline__Replay *write_replay(Writer *writer, const Remedy *remedy)
{
    const Drawing *drawing = writer->drawing;
    const Graph *graph = drawing->graph;
    g_autofree double *gains_ns = replay_segment_gains_ns(graph, remedy->cuts_ns);
    Podprof__PodTimeline__Replay *out = MESSAGE_NEW(drawing->arena, podprof__pod_timeline__replay);
    for (size_t i = 0; i < drawing->out->n_strips; i++)
        MESSAGE_APPEND(drawing->arena, out, strips,
                       write_strip(writer, drawing->out->strips[i]->core,
                                   &(Replayed){remedy->cuts_ns, gains_ns}));
    for (uint32_t round = 0; drawing->pacer && round <= graph->rounds; round++)
        MESSAGE_APPEND(
            drawing->arena, out, step_bounds_ms,
            replay_time_ns(graph, remedy->cuts_ns, gains_ns, &drawing->pacer->marks[round]) *
                MS_PER_NS);
    out->step_ms = (graph->step_ns - replay_gain_ns(graph, remedy->cuts_ns)) * MS_PER_NS;
    for (size_t i = 0; i < graph->segments.count && !out->mends_others; i++)
        out->mends_others = remedy->earlier_cuts_ns[i] != 0;
    return out;
}

void drawing_write_strips(Drawing *drawing)
{
    PodTimeline *out = drawing->out;
    struct {
        Podprof__PodTimeline__Moment *moment;
        const Remedy *remedy;
    } replays[MAX_REPLAYS];
    size_t replay_count = 0, drawn = 0;
    for (size_t i = 0; i < out->n_moments && replay_count < MAX_REPLAYS; i++) {
        replays[replay_count].moment = out->moments[i];
        replays[replay_count].remedy =
            grounds_remedy(drawing->grounds, drawing_finding(drawing, out->moments[i]->finding));
        replay_count += replays[replay_count].remedy != NULL;
    }
    size_t spans = MAX_SPANS * drawing->room / (1 + replay_count);
    /* Half of the budget is for strips that have more spans than the mean. */
    size_t strips = spans / 2 / (drawing->span_count / drawing->cores.count + 1);
    drawing_choose_cores(drawing, MIN(strips, MAX_STRIPS));
    VEC_EACH(core, &drawing->cores)
        drawn += core->is_drawn;

    Writer writer = {drawing, .meetings = {drawing}, .spans_allowed = spans / MAX(drawn, 1)};
    VEC_EACH(core, &drawing->cores) {
        if (!core->is_drawn)
            continue;
        MESSAGE_APPEND(drawing->arena, out->bands[core->band], strips, out->n_strips);
        StripMessage *strip = write_strip(&writer, core - drawing->cores.at, NULL);
        MESSAGE_APPEND(drawing->arena, out, strips, strip);
    }
    meetings_finish(&writer.meetings);
    for (size_t i = 0; i < replay_count; i++)
        replays[i].moment->replay = write_replay(&writer, replays[i].remedy);
    index_clear(&writer.paints);
}
