/* At each moment work comes first, then a collective, then a copy. The rest is idle. */
#include "merge/summary/ledger/core_lane.h"

#include "merge/summary/device/device_kind.h"
#include "merge/summary/ledger/launch_leads.h"
#include "merge/summary/ledger/sampling.h"
#include "proto/message.h"

static void close_piece(CoreWork *core)
{
    if (span_length(core->open.span) > 0)
        VEC_PUSH(&core->work, core->open);
}

void core_work_start_piece(CoreWork *core, Span span, uint32_t label, uint64_t run)
{
    close_piece(core);
    core->open = (CorePiece){span, 0, run, label};
    size_t low = 0, high = core->calls.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (core->calls.at[middle].span.end_ps <= span.start_ps)
            low = middle + 1;
        else
            high = middle;
    }
    core->open_limit_ps = low < core->calls.count ? core->calls.at[low].span.end_ps : INT64_MAX;
}

void core_work_add_input(CoreWork *core, Span span, uint32_t label)
{
    VEC_PUSH(&core->input, (CorePiece){span, .label = label});
}

static int compare_pieces(const void *left, const void *right)
{
    const CorePiece *a = left, *b = right;
    return COMPARE(a->span.start_ps, b->span.start_ps) ?: COMPARE(b->span.end_ps, a->span.end_ps) ?: COMPARE(a->label, b->label) ?: COMPARE(a->run, b->run);
}

static int compare_call_ends(const void *left, const void *right)
{
    const CollectiveCall *a = left, *b = right;
    return COMPARE(a->span.end_ps, b->span.end_ps) ?: COMPARE(a->span.start_ps, b->span.start_ps) ?: COMPARE(a->name, b->name);
}

typedef struct {
    CoreWork *core;
    LaneWriter lane;
    uint32_t idle, gaps;
    /* For each call, the earliest start of it and those that end after it. */
    int64_t *open_since_ps;
    size_t next_input;
    int64_t now_ps;
    CorePiece last; /* the work that is not yet written, or else the last run and its label */
    bool has_run;
    int64_t run_start_ps;
    const CallTurn *turns;
    /* The time in calls that are not kept is put off until the next that is, and what lies between
     * is written that much earlier. */
    int64_t put_off_ps;
    int64_t *folded_ps;   /* by call: what it took over */
    uint32_t *kept_until; /* by call: how many are kept before it */
} Layer;

static void fill(Layer *layer, uint32_t label, int64_t end_ps)
{
    lane_fill(&layer->lane, label, end_ps - layer->put_off_ps);
}

static void write_work(Layer *layer)
{
    CorePiece *last = &layer->last;
    if (span_length(last->span) <= 0)
        return;
    int64_t gaps_ps = layer->core->gaps_are_work ? 0 : MIN(last->gaps_ps, span_length(last->span));
    fill(layer, last->label, last->span.end_ps - gaps_ps);
    if (gaps_ps)
        fill(layer, layer->gaps, last->span.end_ps);
    last->span.start_ps = last->span.end_ps;
    last->gaps_ps = 0;
}

static void write_filler(Layer *layer, uint32_t label, int64_t end_ps)
{
    write_work(layer);
    fill(layer, label, end_ps);
    layer->now_ps = end_ps;
}

/* A pause must keep its true time, by which it is linked to the host. */
static void write_pause(Layer *layer, uint32_t label, int64_t end_ps)
{
    write_work(layer);
    uint32_t kept = layer->kept_until[layer->core->next_call];
    if (layer->put_off_ps && kept) {
        lane_meet(&layer->lane, kept - 1, layer->now_ps);
        layer->put_off_ps = 0;
    }
    write_filler(layer, label, end_ps);
}

static void extend_work(Layer *layer, uint32_t label, int64_t end_ps, int64_t gaps_ps)
{
    if (label != layer->last.label)
        write_work(layer);
    if (span_length(layer->last.span) <= 0)
        layer->last.span.start_ps = layer->now_ps;
    layer->last.label = label;
    layer->last.span.end_ps = layer->now_ps = end_ps;
    layer->last.gaps_ps += gaps_ps;
}

/* Accounts for the time up to `end_ps`, when the core goes on with that run. */
static void bridge(Layer *layer, int64_t end_ps, uint64_t run)
{
    const CoreWork *core = layer->core;
    int64_t grain_ps = core->writer->grain_ps;
    bool same_run = layer->has_run && run == layer->last.run;
    for (; layer->next_input < core->input.count; layer->next_input++) {
        const CorePiece *input = &core->input.at[layer->next_input];
        Span exposed = {MAX(input->span.start_ps, layer->now_ps), MIN(input->span.end_ps, end_ps)};
        if (span_length(exposed) > grain_ps / 16) {
            write_pause(layer, layer->idle, exposed.start_ps);
            write_filler(layer, input->label, exposed.end_ps);
        }
        if (input->span.end_ps > end_ps)
            break;
    }
    end_ps = MAX(end_ps, layer->now_ps);
    int64_t gap_ps = end_ps - layer->now_ps;
    bool is_short = gap_ps < grain_ps,
         run_is_short = layer->now_ps - layer->run_start_ps < grain_ps;
    if (same_run && core->runs_are_unbroken) {
        extend_work(layer, layer->last.label, end_ps, 0);
    } else if (layer->has_run && is_short && (same_run || run_is_short)) {
        extend_work(layer, layer->last.label, end_ps, gap_ps);
    } else {
        write_pause(layer, layer->idle, end_ps);
        layer->run_start_ps = end_ps;
    }
    layer->last.run = run;
    layer->has_run = true;
}

/* Gives the time up to `end_ps` to the next call, from when any call was under way. */
static void meet(Layer *layer, int64_t end_ps)
{
    size_t next = layer->core->next_call;
    const CollectiveCall *call = &layer->core->calls.at[next];
    bridge(layer, layer->open_since_ps[next], call->run);
    if (call->program[0]) {
        /* A program that only meets, such as a barrier, must show by its name too. */
        uint32_t label = ledger_label(layer->core->writer, LABEL(WORK), call->program, "");
        if (label != layer->last.label || layer->run_start_ps == layer->now_ps)
            write_filler(layer, label, layer->now_ps);
        layer->last.label = label;
    }
    end_ps = MAX(layer->now_ps, end_ps);
    if (!layer->turns[next].is_kept) {
        int64_t time_ps = end_ps - layer->now_ps;
        extend_work(layer, layer->last.label, end_ps, 0);
        layer->put_off_ps += time_ps;
        return;
    }
    write_work(layer);
    layer->now_ps = end_ps;
    layer->folded_ps[next] += layer->put_off_ps;
    layer->put_off_ps = 0;
    lane_meet(&layer->lane, layer->kept_until[next], end_ps);
}

/* Gives the calls their part of the pause before work that starts then. */
static void meet_until(Layer *layer, int64_t work_start_ps)
{
    CoreWork *core = layer->core;
    for (; core->next_call < core->calls.count; core->next_call++) {
        const CollectiveCall *call = &core->calls.at[core->next_call];
        int64_t end_ps = call->span.end_ps;
        if (end_ps > work_start_ps)
            break;
        /* A group's call of no length is one that nothing waited for. */
        if (end_ps >= layer->now_ps && (span_length(call->span) || !call->of_group))
            meet(layer, end_ps);
    }
    if (core->next_call < core->calls.count &&
        work_start_ps - MAX(layer->open_since_ps[core->next_call], layer->now_ps) >=
            core->writer->grain_ps)
        meet(layer, work_start_ps);
}

static void lay_out(Layer *layer)
{
    CoreWork *core = layer->core;
    VEC_EACH(piece, &core->work) {
        if (piece->span.end_ps <= layer->now_ps)
            continue;
        if (piece->span.start_ps >= layer->now_ps) {
            meet_until(layer, piece->span.start_ps);
            bridge(layer, piece->span.start_ps, piece->run);
        } else if (piece->run != layer->last.run) {
            bridge(layer, layer->now_ps, piece->run);
        }
        double new_share = (double)(piece->span.end_ps - layer->now_ps) / span_length(piece->span);
        extend_work(layer, piece->label, piece->span.end_ps, (int64_t)(piece->gaps_ps * new_share));
    }
    meet_until(layer, INT64_MAX);
    write_work(layer);
}

static void write_calls(Layer *layer)
{
    size_t count = layer->core->calls.count;
    for (size_t i = 0; i < count; i++) {
        const CollectiveCall *call = &layer->core->calls.at[i];
        const CallTurn *turn = &layer->turns[i];
        if (!turn->is_kept)
            continue;
        Span span = {call->span.start_ps - call->ready_before_ps - layer->folded_ps[i],
                     call->span.end_ps};
        lane_add_call(&layer->lane,
                      (LaneCall){call->launch, call->name, turn->before, turn->after, span});
        if (layer->kept_until[count] < count)
            MESSAGE_APPEND(layer->core->writer->arena, layer->lane.lane, call_folded_ns,
                           layer->folded_ps[i] / PS_PER_NS);
    }
}

void core_lane_write(const Summarizer *summarizer, LedgerWriter *writer, const HostPieces *host,
                     const CoreSource *source, uint32_t device)
{
    CoreWork core = {writer, host, device, .open_limit_ps = INT64_MIN};
    VEC_EACH(call, &source->calls) {
        if (call->device == device)
            VEC_PUSH(&core.calls, *call);
    }
    VEC_SORT(&core.calls, compare_call_ends);
    summarizer->device->list_ledger_work(summarizer, source, &core);
    close_piece(&core);
    VEC_SORT(&core.work, compare_pieces);
    VEC_SORT(&core.input, compare_pieces);

    g_autofree int64_t *open_since_ps = g_new(int64_t, core.calls.count + 1);
    open_since_ps[core.calls.count] = INT64_MAX;
    for (size_t i = core.calls.count; i--;)
        open_since_ps[i] = MIN(open_since_ps[i + 1], core.calls.at[i].span.start_ps);
    size_t calls = core.calls.count;
    g_autofree CallTurn *turns = sample_calls(summarizer->profile, core.calls.at, calls);
    g_autofree int64_t *folded_ps = g_new0(int64_t, calls + 1);
    g_autofree uint32_t *kept_until = g_new0(uint32_t, calls + 1);
    for (size_t i = 0; i < calls; i++)
        kept_until[i + 1] = kept_until[i] + turns[i].is_kept;
    Layer layer = {&core,
                   lane_writer_new(writer),
                   ledger_label(writer, LABEL(IDLE), "", ""),
                   ledger_label(writer, LABEL(GAPS), "", ""),
                   open_since_ps,
                   .last.label = ledger_label(writer, LABEL(WORK), "", ""),
                   .turns = turns,
                   .folded_ps = folded_ps,
                   .kept_until = kept_until};
    lay_out(&layer);
    write_calls(&layer);
    if (writer->ledger->links_are_recorded)
        lane_add_launch_leads(summarizer, writer, source->plane, layer.lane.lane);
    layer.lane.lane->core = source - summarizer->cores.at;
    if (layer.lane.lane->n_labels)
        MESSAGE_APPEND(writer->arena, writer->ledger, cores, layer.lane.lane);
    VEC_FREE(&core.calls);
    VEC_FREE(&core.work);
    VEC_FREE(&core.input);
}
