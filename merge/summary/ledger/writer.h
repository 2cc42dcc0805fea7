/* Writes the labels and lanes of a Ledger. Times given here are picoseconds. */
#pragma once

#include "common/names.h"
#include "merge/summary/ledger/label.h"
#include "merge/trace/steps/group.h"

typedef struct {
    Arena *arena; /* holds the ledger */
    Podprof__Ledger *ledger;
    /* Detail shorter than this is summed, which bounds the ledger's size. */
    int64_t grain_ps;
    Names texts;
    Index label_positions;
} LedgerWriter;

LedgerWriter ledger_writer_new(Arena *arena, int64_t grain_ps);
void ledger_writer_clear(LedgerWriter *writer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LedgerWriter, ledger_writer_clear)

/* Equal labels get the same position. The texts are copied. */
uint32_t ledger_label(LedgerWriter *writer, LabelKind kind, const char *name, const char *where);

static inline LabelKind ledger_kind(const LedgerWriter *writer, uint32_t label)
{
    return writer->ledger->labels[label]->kind;
}

typedef struct {
    LedgerWriter *writer;
    Podprof__Lane *lane;
    int64_t end_ns, call_end_ns;
} LaneWriter;

LaneWriter lane_writer_new(LedgerWriter *writer);
/* Fills the lane up to `end_ps`, lengthening its last segment if that has the same label. */
void lane_fill(LaneWriter *lane, uint32_t label, int64_t end_ps);
/* The same as a segment of its own, for one of the lane's calls. */
void lane_meet(LaneWriter *lane, uint32_t call, int64_t end_ps);

typedef struct {
    uint32_t launch, name, before, after;
    Span span; /* from the core's arrival */
} LaneCall;

/* Calls must come by rising end. */
void lane_add_call(LaneWriter *lane, LaneCall call);
