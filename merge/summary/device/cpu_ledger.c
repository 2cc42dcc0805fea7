/* A CPU works while any of its threads is in an op that holds no other op. */
#include "merge/summary/device/cpu_ledger.h"

#include "merge/trace/steps/runs.h"

#define INPUT_MEANINGS                                                                             \
    (MEANING_BIT(MEANING_INPUT_WAIT) | MEANING_BIT(MEANING_ITERATOR) |                             \
     MEANING_BIT(MEANING_DATA_FUNCTION) | MEANING_BIT(MEANING_LOADER_STAGE))

typedef struct {
    const Summarizer *summarizer;
    CoreWork *work;
    RunCursor run;
    uint32_t label;
    size_t host_piece;
} OpLister;

static uint32_t label_program(const OpLister *lister, Wire name)
{
    g_autofree char *text = g_strndup((const char *)name.at, wire_size(name));
    return ledger_label(lister->work->writer, LABEL(WORK), text ?: "", "");
}

/* TensorFlow's ops do not name their function, but the loop's thread is inside its call. */
static void follow_host(OpLister *lister, int64_t time_ps)
{
    const HostPieces *host = lister->work->host;
    size_t piece = lister->host_piece;
    while (piece < host->count && host->at[piece].span.end_ps <= time_ps)
        piece++;
    if (piece == lister->host_piece && lister->label != INDEX_NONE)
        return;
    const Podprof__Label *call =
        piece < host->count ? lister->work->writer->ledger->labels[host->at[piece].label] : NULL;
    lister->host_piece = piece;
    lister->label = label_program(
        lister, wire_of_text(call && call->kind == LABEL(DISPATCH) ? call->name : ""));
}

static inline void add_op(OpLister *lister, const Event *op)
{
    bool is_xla = op->flags & EVENT_HLO_OP;
    if (!is_xla)
        follow_host(lister, op->start_ps);
    if ((is_xla ? lister->run.device : 0) == lister->work->device)
        core_work_add(lister->work, (Span){op->start_ps, event_end_ps(op)}, lister->label,
                      is_xla ? lister->run.id : 0);
}

/* Returns whether the line has any op. */
static bool list_ops(const Summarizer *summarizer, const Line *line, CoreWork *work)
{
    const Event *events = summarizer->trace->events, *open = NULL;
    OpLister lister = {summarizer, work, .label = INDEX_NONE};
    bool any = false;
    for (uint32_t i = line->first; i < line->end;) {
        const Event *event = &events[i];
        EVENTS_PREFETCH_AFTER(event);
        if (open && open->after <= i)
            add_op(&lister, g_steal_pointer(&open));
        const TypeInfo *info = event_info(summarizer->grouping, event);
        if (run_cursor_move(&lister.run, summarizer->grouping, summarizer->host, event))
            lister.label = label_program(&lister, lister.run.module);
        bool is_op = (event->flags & EVENT_HLO_OP) || info->op_kind != OP_NONE;
        bool is_other =
            (MEANING_BIT(info->meaning) & (INPUT_MEANINGS | MEANING_BIT(MEANING_COMPILE))) ||
            is_collective(summarizer, event);
        if (is_op || is_other)
            open = is_other ? NULL : event;
        any |= open != NULL;
        i = is_other ? event->after : i + 1;
    }
    if (open)
        add_op(&lister, open);
    return any;
}

/* A program that records no ops has only its annotations to show for its work. */
static void list_annotations(CoreWork *work)
{
    uint32_t label = ledger_label(work->writer, LABEL(WORK), "", "");
    VEC_EACH(piece, work->host) {
        if (ledger_kind(work->writer, piece->label) == LABEL(ANNOTATION))
            core_work_add(work, piece->span, label, 0);
    }
}

void cpu_list_ledger_work(const Summarizer *summarizer, const CoreSource *core, CoreWork *work)
{
    work->gaps_are_work = true;
    bool any = false;
    VEC_EACH(line, &core->plane->lines) {
        if (!line_is_derived(line) && !line->prepares_input)
            any |= list_ops(summarizer, line, work);
    }
    work->runs_are_unbroken = summarizer->grouping->runs.count;
    if (!any && !work->runs_are_unbroken)
        list_annotations(work);
}
