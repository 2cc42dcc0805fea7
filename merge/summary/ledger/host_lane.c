/* Lays compiles and other threads' waits for input over the loop's own pieces, and sums what is
 * shorter than the grain. */
#include "merge/summary/ledger/host_lane.h"

#include "proto/message.h"

enum { KIND_COUNT = LABEL(UNTRACED) + 1 };

/* The short pieces of one kind, which take the label of the longest. */
typedef struct {
    int64_t total_ps, longest_ps;
    uint32_t label;
} KindSum;

typedef struct {
    LaneWriter lane;
    int64_t written_ps, now_ps;
    KindSum sums[KIND_COUNT];
    LabelKind order[KIND_COUNT]; /* of first appearance */
    size_t kind_count;
    VEC(Span) launches;
} HostWriter;

static void write_sums(HostWriter *host)
{
    for (size_t i = 0; i < host->kind_count; i++) {
        KindSum *sum = &host->sums[host->order[i]];
        host->written_ps += sum->total_ps;
        lane_fill(&host->lane, sum->label, host->written_ps);
        *sum = (KindSum){0};
    }
    host->kind_count = 0;
}

static void add_launch(HostWriter *host, Span span)
{
    if (host->launches.count &&
        span.start_ps - VEC_LAST(&host->launches).end_ps < host->lane.writer->grain_ps)
        VEC_LAST(&host->launches).end_ps = span.end_ps;
    else
        VEC_PUSH(&host->launches, span);
}

static void add_piece(HostWriter *host, uint32_t label, int64_t end_ps, bool launches)
{
    int64_t length_ps = end_ps - host->now_ps, grain_ps = host->lane.writer->grain_ps;
    if (length_ps <= 0)
        return;
    if (launches)
        add_launch(host, (Span){host->now_ps, end_ps});
    if (length_ps >= grain_ps)
        write_sums(host);
    LabelKind kind = ledger_kind(host->lane.writer, label);
    KindSum *sum = &host->sums[kind];
    if (!sum->total_ps)
        host->order[host->kind_count++] = kind;
    *sum = (KindSum){sum->total_ps + length_ps, MAX(sum->longest_ps, length_ps),
                     length_ps > sum->longest_ps ? label : sum->label};
    host->now_ps = end_ps;
    /* Several grains, since each sum is written as up to one segment for each kind. */
    if (length_ps >= grain_ps || host->now_ps - host->written_ps >= 4 * grain_ps)
        write_sums(host);
}

int host_pieces_compare(const void *left, const void *right)
{
    const HostPiece *a = left, *b = right;
    return COMPARE(a->span.start_ps, b->span.start_ps) ?: COMPARE(a->span.end_ps, b->span.end_ps) ?: COMPARE(a->label, b->label);
}

static void list_input_waits(const Summarizer *summarizer, LedgerWriter *writer, const Line *line,
                             HostPieces *found)
{
    const Event *events = summarizer->trace->events;
    for (uint32_t i = line->first; i < line->end;) {
        const Event *event = &events[i];
        bool waits = event_info(summarizer->grouping, event)->meaning == MEANING_INPUT_WAIT;
        /* A thread that fetches ahead waits too, but belongs to no step. */
        if (waits && (event->group != GROUP_NONE || !summarizer->grouping->groups.count))
            VEC_PUSH(found,
                     (HostPiece){{event->start_ps, event_end_ps(event)},
                                 ledger_label(writer, LABEL(INPUT),
                                              summarizer->grouping->ops[event->type].name, "")});
        i = waits ? event->after : i + 1;
    }
}

/* What may go on, on any thread, while the loop is inside a call of a program. */
static HostPieces list_delays(const Summarizer *summarizer, LedgerWriter *writer)
{
    HostPieces found = {0};
    VEC_EACH(compile, &summarizer->grouping->compiles)
        VEC_PUSH(&found, (HostPiece){compile->span, ledger_label(writer, LABEL(COMPILE), "", "")});
    VEC_EACH(line, &summarizer->host->lines) {
        if (!line_is_derived(line) && (line->meanings & MEANING_BIT(MEANING_INPUT_WAIT)))
            list_input_waits(summarizer, writer, line, &found);
    }
    VEC_SORT(&found, host_pieces_compare);
    return found;
}

static void add_call_with_delays(HostWriter *host, const HostPiece *call, const HostPieces *delays,
                                 size_t *next)
{
    LedgerWriter *writer = host->lane.writer;
    for (; *next < delays->count && delays->at[*next].span.start_ps < call->span.end_ps; ++*next) {
        const HostPiece *delay = &delays->at[*next];
        uint32_t label = delay->label;
        if (ledger_kind(writer, label) == LABEL(COMPILE)) {
            const Podprof__Label *program = writer->ledger->labels[call->label];
            label = ledger_label(writer, LABEL(COMPILE), program->name, program->where);
        }
        add_piece(host, call->label, delay->span.start_ps, true);
        add_piece(host, label, MIN(delay->span.end_ps, call->span.end_ps), true);
        if (delay->span.end_ps > call->span.end_ps)
            break;
    }
    add_piece(host, call->label, call->span.end_ps, true);
}

static void write_launches(const HostWriter *host)
{
    LedgerWriter *writer = host->lane.writer;
    int64_t last_ns = 0;
    VEC_EACH(span, &host->launches) {
        int64_t start_ns = span->start_ps / PS_PER_NS, end_ns = span->end_ps / PS_PER_NS;
        MESSAGE_APPEND(writer->arena, writer->ledger, launch_gaps_ns, start_ns - last_ns);
        MESSAGE_APPEND(writer->arena, writer->ledger, launch_gaps_ns, end_ns - start_ns);
        last_ns = end_ns;
    }
}

void host_lane_write(const Summarizer *summarizer, LedgerWriter *writer, const HostPieces *pieces)
{
    HostWriter host = {lane_writer_new(writer)};
    HostPieces delays = list_delays(summarizer, writer);
    size_t next_delay = 0;
    if (pieces->count)
        add_piece(&host, ledger_label(writer, LABEL(UNKNOWN), "", ""), pieces->at[0].span.start_ps,
                  false);
    VEC_EACH(piece, pieces) {
        LabelKind kind = ledger_kind(writer, piece->label);
        if (kind == LABEL(DISPATCH))
            add_call_with_delays(&host, piece, &delays, &next_delay);
        else
            add_piece(&host, piece->label, piece->span.end_ps, kind == LABEL(COPY));
    }
    write_sums(&host);
    write_launches(&host);
    writer->ledger->host = host.lane.lane;
    VEC_FREE(&host.launches);
    VEC_FREE(&delays);
}
