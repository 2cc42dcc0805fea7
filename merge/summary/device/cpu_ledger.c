/* A CPU works while any of its threads is in an op that holds no other op. */
#include "merge/summary/device/cpu_ledger.h"

#include "merge/summary/device/no_grad.h"
#include "merge/trace/steps/runs.h"

#define INPUT_MEANINGS                                                                             \
    (MEANING_BIT(MEANING_INPUT_WAIT) | MEANING_BIT(MEANING_ITERATOR) |                             \
     MEANING_BIT(MEANING_DATA_FUNCTION) | MEANING_BIT(MEANING_LOADER_STAGE))

typedef enum { TYPE_PLAIN, TYPE_OP, TYPE_NO_WORK /* and nor is what it holds */ } TypeRole;

/* The ops of one line. */
typedef struct {
    const Summarizer *summarizer;
    const Line *line;
    CoreWork *work;
    const RunChange *run;
    uint32_t run_label, call_label;
    size_t host_piece;
    int64_t call_end_ps;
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
    const Podprof__Label *call =
        piece < host->count ? lister->work->writer->ledger->labels[host->at[piece].label] : NULL;
    lister->host_piece = piece;
    lister->call_end_ps = call ? host->at[piece].span.end_ps : INT64_MAX;
    lister->call_label = label_program(
        lister, wire_of_text(call && call->kind == LABEL(DISPATCH) ? call->name : ""));
}

static inline __attribute__((always_inline)) void add_op(OpLister *lister, const Event *op)
{
    const Trace *trace = lister->summarizer->trace;
    Span span = {op->start_ps, event_end_ps(op)};
    if (!(op->flags & EVENT_HLO_OP)) {
        if (span.start_ps >= lister->call_end_ps)
            follow_host(lister, span.start_ps);
        if (!lister->work->device)
            core_work_add(lister->work, span, lister->call_label, 0);
        return;
    }
    const RunChange *run = line_run_at(lister->line, lister->run, op - trace->events);
    bool is_here = cpu_device_of(run->device) == lister->work->device;
    if (is_here && run != lister->run)
        lister->run_label =
            label_program(lister, run_module_name(trace, lister->summarizer->host, run));
    lister->run = run;
    if (is_here)
        core_work_add(lister->work, span, lister->run_label, run->run_id);
}

/* A TypeRole for each of the trace's types. The caller frees it. */
static uint8_t *list_roles(const Summarizer *summarizer)
{
    uint8_t *roles = g_new(uint8_t, summarizer->trace->types.count);
    for (size_t i = 0; i < summarizer->trace->types.count; i++) {
        const TypeInfo *info = &summarizer->grouping->types[i];
        bool no_work =
            summarizer->collective_types[i] ||
            (MEANING_BIT(info->meaning) & (INPUT_MEANINGS | MEANING_BIT(MEANING_COMPILE)));
        roles[i] = no_work ? TYPE_NO_WORK : info->op_kind != OP_NONE ? TYPE_OP : TYPE_PLAIN;
    }
    return roles;
}

/* Returns whether the line has any op. */
static bool list_ops(const Summarizer *summarizer, const uint8_t *roles, const Line *line,
                     CoreWork *work)
{
    const Event *events = summarizer->trace->events, *open = NULL;
    OpLister lister = {summarizer, line, work, .call_end_ps = INT64_MIN};
    bool any = false;
    for (uint32_t i = line->first, end = line->end; i < end;) {
        const Event *event = &events[i++];
        EVENTS_PREFETCH_AFTER(event);
        TypeRole role = event->flags & EVENT_COLLECTIVE ? TYPE_NO_WORK : roles[event->type];
        if (role == TYPE_PLAIN && !(event->flags & EVENT_HLO_OP))
            continue;
        if (open && open->after < i)
            add_op(&lister, open);
        open = role == TYPE_NO_WORK ? NULL : event;
        any |= open != NULL;
        if (!open)
            i = event->after;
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

/* `passed` counts the spans without gradients that lie before it. */
static void add_direct_work(CoreWork *work, Span ops, uint32_t label, const NoGradSpans *no_grad,
                            size_t *passed)
{
    while (span_length(ops) > 0) {
        while (*passed < no_grad->count && no_grad->at[*passed].end_ps <= ops.start_ps)
            ++*passed;
        Span next =
            *passed < no_grad->count ? no_grad->at[*passed] : (Span){ops.end_ps, ops.end_ps};
        bool evaluates = next.start_ps <= ops.start_ps;
        Span part = {ops.start_ps, MIN(ops.end_ps, evaluates ? next.end_ps : next.start_ps)};
        core_work_add(
            work, part,
            evaluates ? ledger_label(work->writer, LABEL(WORK), NO_GRAD_PROGRAM, "") : label, 0);
        ops.start_ps = part.end_ps;
    }
}

/* The loop's thread is the core itself: its ops are the work, and its other code fills the time
 * between them. Code that is shorter than the grain goes to the longest piece beside it. */
static void list_loop_thread(const Summarizer *summarizer, CoreWork *work)
{
    NoGradSpans no_grad = no_grad_list_spans(summarizer);
    size_t passed = 0;
    uint32_t label = ledger_label(work->writer, LABEL(WORK), "", "");
    HostPiece code = {0};
    int64_t longest_ps = 0, grain_ps = work->writer->grain_ps;
    VEC_EACH(piece, work->host) {
        LabelKind kind = ledger_kind(work->writer, piece->label);
        bool is_code = kind != LABEL(DISPATCH) && kind != LABEL(WAIT);
        int64_t length_ps = span_length(piece->span);
        if (longest_ps && (!is_code || MIN(length_ps, longest_ps) >= grain_ps)) {
            if (span_length(code.span) > grain_ps / 16)
                core_work_add_input(work, code.span, code.label);
            longest_ps = 0;
        }
        if (kind == LABEL(DISPATCH))
            add_direct_work(work, piece->span, label, &no_grad, &passed);
        if (!is_code)
            continue;
        code.span = longest_ps ? span_hull(code.span, piece->span) : piece->span;
        code.label = length_ps > longest_ps ? piece->label : code.label;
        longest_ps = MAX(longest_ps, length_ps);
    }
    VEC_FREE(&no_grad);
}

void cpu_list_ledger_work(const Summarizer *summarizer, const CoreSource *core, CoreWork *work)
{
    work->gaps_are_work = true;
    if (summarizer->grouping->direct_loop) {
        list_loop_thread(summarizer, work);
        return;
    }
    g_autofree uint8_t *roles = list_roles(summarizer);
    bool any = false;
    VEC_EACH(line, &core->plane->lines) {
        if (!line_is_derived(line) && !line->prepares_input)
            any |= list_ops(summarizer, roles, line, work);
    }
    work->runs_are_unbroken = summarizer->grouping->runs.count;
    if (!any && !work->runs_are_unbroken)
        list_annotations(work);
}
