#include "merge/summary/ledger/writer.h"

#include "proto/message.h"

LedgerWriter ledger_writer_new(Arena *arena, int64_t grain_ps)
{
    return (LedgerWriter){arena, MESSAGE_NEW(arena, podprof__ledger), grain_ps};
}

void ledger_writer_clear(LedgerWriter *writer)
{
    names_clear(&writer->texts);
    index_clear(&writer->label_positions);
}

uint32_t ledger_label(LedgerWriter *writer, LabelKind kind, const char *name, const char *where)
{
    Podprof__Ledger *ledger = writer->ledger;
    uint64_t name_id = names_intern(&writer->texts, writer->arena, name, strlen(name));
    uint64_t where_id = names_intern(&writer->texts, writer->arena, where, strlen(where));
    uint32_t position =
        index_add(&writer->label_positions, name_id << 32 | where_id, kind, ledger->n_labels);
    if (position == ledger->n_labels) {
        Podprof__Label *label = MESSAGE_ADD(writer->arena, ledger, labels, podprof__label);
        label->kind = kind;
        label->name = writer->texts.texts.at[name_id];
        label->where = writer->texts.texts.at[where_id];
    }
    return position;
}

LaneWriter lane_writer_new(LedgerWriter *writer)
{
    return (LaneWriter){writer, MESSAGE_NEW(writer->arena, podprof__lane)};
}

/* Returns how far the clock moved. It never moves back. */
static uint64_t advance(int64_t *now_ns, int64_t to_ps)
{
    int64_t length_ns = MAX(to_ps / PS_PER_NS - *now_ns, 0);
    *now_ns += length_ns;
    return length_ns;
}

static void add_segment(LaneWriter *lane, uint32_t label, int64_t end_ps)
{
    MESSAGE_APPEND(lane->writer->arena, lane->lane, labels, label);
    MESSAGE_APPEND(lane->writer->arena, lane->lane, lengths_ns, advance(&lane->end_ns, end_ps));
}

void lane_fill(LaneWriter *lane, uint32_t label, int64_t end_ps)
{
    size_t count = lane->lane->n_labels;
    if (count && lane->lane->labels[count - 1] == label)
        lane->lane->lengths_ns[count - 1] += advance(&lane->end_ns, end_ps);
    else
        add_segment(lane, label, end_ps);
}

void lane_meet(LaneWriter *lane, uint32_t call, int64_t end_ps)
{
    add_segment(lane, ledger_label(lane->writer, LABEL(MEETING), "", ""), end_ps);
    MESSAGE_APPEND(lane->writer->arena, lane->lane, segment_calls, call);
}

void lane_add_call(LaneWriter *lane, LaneCall call)
{
    Arena *arena = lane->writer->arena;
    MESSAGE_APPEND(arena, lane->lane, call_launches, call.launch);
    MESSAGE_APPEND(arena, lane->lane, call_names, call.name);
    MESSAGE_APPEND(arena, lane->lane, calls_before, call.before);
    MESSAGE_APPEND(arena, lane->lane, calls_after, call.after);
    MESSAGE_APPEND(arena, lane->lane, call_end_gaps_ns,
                   advance(&lane->call_end_ns, call.span.end_ps));
    MESSAGE_APPEND(arena, lane->lane, call_lengths_ns,
                   CLAMP(lane->call_end_ns - call.span.start_ps / PS_PER_NS, 0, lane->call_end_ns));
}
