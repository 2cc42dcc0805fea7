/* A core's lane of the ledger. Its kind of device lists the core's work here, and core_lane.c lays
 * that over the core's collectives. */
#pragma once

#include "merge/summary/collectives.h"
#include "merge/summary/ledger/host_lane.h"

typedef struct {
    Span span;
    int64_t gaps_ps; /* in which the core did nothing */
    uint64_t run;    /* the same for all the work of one run of a program */
    uint32_t label;  /* of the kind WORK, but for input */
} CorePiece;

typedef VEC(CorePiece) CorePieces;

typedef struct {
    LedgerWriter *writer;
    const HostPieces *host;
    uint32_t device; /* which of a CPU's XLA devices to list; 0 elsewhere */
    /* The kind of device sets these. Whether a run keeps the core from its first op to its last,
     * and whether the short gaps between ops are the core's own work. */
    bool runs_are_unbroken, gaps_are_work;

    /* The rest is private. */
    VEC(CollectiveCall) calls; /* by end */
    size_t next_call;
    CorePieces work, input;
    CorePiece open;
    int64_t open_limit_ps; /* the end of the next call, across which no pieces are joined */
} CoreWork;

void core_work_start_piece(CoreWork *core, Span span, uint32_t label, uint64_t run);
/* For copies to the device, a TPU's infeed and a CPU's own Python code, which count only where
 * nothing else goes on. */
void core_work_add_input(CoreWork *core, Span span, uint32_t label);

/* Is quickest if the work of each thread or stream comes in order. */
static inline void core_work_add(CoreWork *core, Span span, uint32_t label, uint64_t run)
{
    CorePiece *open = &core->open;
    int64_t gap_ps = span.start_ps - open->span.end_ps, grain_ps = core->writer->grain_ps;
    bool is_alike = label == open->label && run == open->run;
    if (gap_ps >= grain_ps || span.start_ps < open->span.start_ps ||
        span.start_ps >= core->open_limit_ps ||
        (!is_alike && (span_length(open->span) >= grain_ps || span_length(span) >= grain_ps))) {
        core_work_start_piece(core, span, label, run);
        return;
    }
    open->gaps_ps += MAX(gap_ps, 0);
    open->span.end_ps = MAX(open->span.end_ps, span.end_ps);
    open->label = label;
    open->run = run;
}

/* Appends to the ledger's cores a lane for that device of the core. */
void core_lane_write(const Summarizer *summarizer, LedgerWriter *writer, const HostPieces *host,
                     const CoreSource *source, uint32_t device);
