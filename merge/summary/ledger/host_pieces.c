/* From the nested events of the training loop's thread to one label for each moment. */
#include "merge/dialect/python.h"
#include "merge/dialect/xla.h"
#include "merge/summary/device/device_kind.h"
#include "merge/summary/ledger/host_lane.h"
#include "merge/summary/ledger/overlay.h"

#define LAUNCH_MEANINGS                                                                            \
    (MEANING_BIT(MEANING_JIT_CALL) | MEANING_BIT(MEANING_EAGER_EXECUTE) |                          \
     MEANING_BIT(MEANING_FUNCTION_RUN) | MEANING_BIT(MEANING_TPU_ENQUEUE))

#define INTERRUPTING_MEANINGS                                                                      \
    (MEANING_BIT(MEANING_DEVICE_WAIT) | MEANING_BIT(MEANING_COMPILE) |                             \
     MEANING_BIT(MEANING_GARBAGE_COLLECTION))

/* PyTorch has one for each device. */
enum { MAX_BACKWARD_THREADS = 64 };

/* An open event that gives its label to the time inside it that nothing else claims. */
typedef struct {
    const Event *event;
    uint32_t label;
    uint32_t caller; /* the innermost label of the user's own */
} Context;

typedef struct {
    const Summarizer *summarizer;
    LedgerWriter *writer;
    HostPieces pieces;
    int64_t now_ps;
    VEC(Context) open; /* the first has no event, and never closes */
    /* From an event's type and its caller to its label. */
    Index known_labels;
} Painter;

static double time_in_launches(const Summarizer *summarizer, const Line *line)
{
    const Event *events = summarizer->trace->events;
    double total_ps = 0;
    for (uint32_t i = line->first; i < line->end;) {
        uint32_t meaning = MEANING_BIT(event_info(summarizer->grouping, &events[i])->meaning);
        bool counts = (meaning & (LAUNCH_MEANINGS | STEP_MEANINGS)) ||
                      (events[i].flags & (EVENT_MARKED | EVENT_CORRELATED));
        total_ps += counts ? events[i].duration_ps + 1 : 0;
        i = counts ? events[i].after : i + 1;
    }
    return total_ps;
}

/* Pool threads launch too, and may be marked, so a thread that does both comes first. */
static int loop_rank(const Line *line)
{
    bool marked = (line->flags & EVENT_MARKED) || (line->meanings & STEP_MEANINGS);
    bool calls =
        line->meanings & (MEANING_BIT(MEANING_JIT_CALL) | MEANING_BIT(MEANING_EAGER_EXECUTE));
    bool launches = (line->meanings & LAUNCH_MEANINGS) || (line->flags & EVENT_CORRELATED);
    if (line_is_derived(line) || line->prepares_input)
        return 0;
    return marked ? 3 + calls : calls ? 2 : launches;
}

static const Line *find_loop_line(const Summarizer *summarizer)
{
    if (summarizer->grouping->direct_loop)
        return summarizer->grouping->direct_loop;
    int top_rank = 1, candidates = 0;
    VEC_EACH(line, &summarizer->host->lines)
        top_rank = MAX(top_rank, loop_rank(line));
    VEC_EACH(line, &summarizer->host->lines)
        candidates += loop_rank(line) == top_rank;
    const Line *best = NULL;
    double most_ps = 0;
    VEC_EACH(line, &summarizer->host->lines) {
        if (loop_rank(line) != top_rank)
            continue;
        double time_ps = candidates == 1 ? 1 : time_in_launches(summarizer, line);
        if (time_ps > most_ps) {
            best = line;
            most_ps = time_ps;
        }
    }
    return best;
}

static inline void paint(Painter *painter, uint32_t label, int64_t end_ps)
{
    if (end_ps <= painter->now_ps)
        return;
    if (painter->pieces.count && VEC_LAST(&painter->pieces).label == label)
        VEC_LAST(&painter->pieces).span.end_ps = end_ps;
    else
        VEC_PUSH(&painter->pieces, (HostPiece){{painter->now_ps, end_ps}, label});
    painter->now_ps = end_ps;
}

static void close_contexts(Painter *painter, uint32_t position)
{
    for (; painter->open.count > 1 && VEC_LAST(&painter->open).event->after <= position;
         painter->open.count--)
        paint(painter, VEC_LAST(&painter->open).label,
              event_end_ps(VEC_LAST(&painter->open).event));
}

static bool is_function_call(const Summarizer *summarizer, const Event *event)
{
    return (event->flags & EVENT_MARKED) &&
           stat_find(event_stats(summarizer->trace, summarizer->host, event), "tf_function_call")
               .kind;
}

/* UNKNOWN for an event that says nothing of its own, such as a step's marker. */
static LabelKind kind_of_event(const Summarizer *summarizer, const Event *event)
{
    static const LabelKind kinds[MEANING_COUNT] = {
        [MEANING_PLAIN] = LABEL(ANNOTATION),      [MEANING_STEP_NAME] = LABEL(ANNOTATION),
        [MEANING_RUNTIME] = LABEL(RUNTIME),       [MEANING_JIT_CALL] = LABEL(DISPATCH),
        [MEANING_FUNCTION_RUN] = LABEL(DISPATCH), [MEANING_EAGER_EXECUTE] = LABEL(DISPATCH),
        [MEANING_EXECUTOR] = LABEL(DISPATCH),     [MEANING_TPU_ENQUEUE] = LABEL(DISPATCH),
        [MEANING_COMPILE] = LABEL(COMPILE),       [MEANING_INPUT_WAIT] = LABEL(INPUT),
        [MEANING_ITERATOR] = LABEL(INPUT),        [MEANING_INFEED] = LABEL(COPY),
        [MEANING_DEVICE_PUT] = LABEL(COPY),       [MEANING_DEVICE_WAIT] = LABEL(WAIT),
        [MEANING_PYTHON_FRAME] = LABEL(PYTHON),   [MEANING_GARBAGE_COLLECTION] = LABEL(GC),
        [MEANING_STEP_END] = LABEL(ANNOTATION),   [MEANING_DIRECT_OP] = LABEL(DISPATCH),
        [MEANING_BACKWARD] = LABEL(DISPATCH),     [MEANING_COLLECTIVE_LAUNCH] = LABEL(DISPATCH),
    };
    const TypeInfo *info = event_info(summarizer->grouping, event);
    LabelKind kind = kinds[info->meaning];
    if (kind != LABEL(ANNOTATION))
        return kind;
    if (info->op_kind != OP_NONE || (event->flags & (EVENT_HLO_OP | EVENT_CORRELATED)) ||
        is_collective(summarizer, event) || is_function_call(summarizer, event))
        return LABEL(DISPATCH);
    return event->flags & EVENT_MARKED ? LABEL(UNKNOWN) : kind;
}

/* A frame names only its file, so the user's code is taken to be the file that the loop called. */
static uint32_t label_frame(const Painter *painter, const char *name, uint32_t caller)
{
    const Podprof__Label *outer = painter->writer->ledger->labels[caller];
    g_auto(PythonFrame) frame = python_frame_parse(name);
    if (!frame.where || frame.is_framework ||
        (outer->where[0] && !python_same_file(outer->where, frame.where)))
        return caller;
    bool is_named = outer->kind == LABEL(ANNOTATION) || outer->kind == LABEL(INPUT);
    LabelKind kind = python_name_suggests_input(frame.function) ? LABEL(INPUT) : LABEL(PYTHON);
    return ledger_label(painter->writer, is_named ? outer->kind : kind,
                        is_named ? outer->name : frame.function, frame.where);
}

static uint32_t make_label(const Painter *painter, const Event *event, LabelKind kind,
                           uint32_t caller)
{
    const Podprof__Label *outer = painter->writer->ledger->labels[caller];
    const Grouping *grouping = painter->summarizer->grouping;
    const char *name = grouping->ops[event->type].name;
    bool in_input = outer->kind == LABEL(INPUT);
    switch (kind) {
    case LABEL(PYTHON):
        return label_frame(painter, name, caller);
    case LABEL(ANNOTATION):
        return ledger_label(painter->writer,
                            in_input || python_name_suggests_input(name) ? LABEL(INPUT) : kind,
                            name, outer->where);
    case LABEL(RUNTIME):
        return in_input ? caller : ledger_label(painter->writer, kind, outer->name, outer->where);
    case LABEL(DISPATCH):
        /* Only a program's name means something to the user. */
        if (event_info(grouping, event)->meaning == MEANING_JIT_CALL)
            name = xla_called_function(painter->summarizer->arena, name);
        else if (!is_function_call(painter->summarizer, event))
            name = "";
        return ledger_label(painter->writer, kind, name, outer->where);
    case LABEL(INPUT):
    case LABEL(COPY):
        return ledger_label(painter->writer, kind, name, outer->where);
    default:
        return ledger_label(painter->writer, kind, outer->name, outer->where);
    }
}

static uint32_t label_of(Painter *painter, const Event *event, LabelKind kind)
{
    uint32_t caller = VEC_LAST(&painter->open).caller;
    uint64_t key = (uint64_t)event->type << 8 | kind;
    uint32_t label = index_find(&painter->known_labels, key, caller);
    return label != INDEX_NONE ? label
                               : index_add(&painter->known_labels, key, caller,
                                           make_label(painter, event, kind, caller));
}

/* PjRt records a wait as two instants: a producer, and later a consumer of the same name. */
static const Event *end_of_wait(const Event *event, const Event *line_end)
{
    enum { MAX_EVENTS_BETWEEN = 64 };
    for (const Event *next = event + 1;
         (event->flags & EVENT_PRODUCER) && next < MIN(line_end, event + MAX_EVENTS_BETWEEN);
         next++) {
        if (next->type == event->type)
            return next->flags & EVENT_CONSUMER ? next : event;
    }
    return event;
}

/* An op that its thread runs itself may wait, compile or collect garbage on the way. */
static void paint_interruptions(Painter *painter, const Event *op, uint32_t op_label)
{
    const Event *events = painter->summarizer->trace->events;
    for (const Event *inner = op + 1; inner < events + op->after;) {
        EventMeaning meaning = event_info(painter->summarizer->grouping, inner)->meaning;
        if (!(MEANING_BIT(meaning) & INTERRUPTING_MEANINGS)) {
            inner++;
            continue;
        }
        paint(painter, op_label, inner->start_ps);
        paint(painter, label_of(painter, inner, kind_of_event(painter->summarizer, inner)),
              event_end_ps(inner));
        inner = events + inner->after;
    }
}

/* Returns the position of the next event to look at. */
static uint32_t paint_event(Painter *painter, const Line *line, uint32_t position)
{
    const Event *events = painter->summarizer->trace->events, *event = &events[position];
    LabelKind kind = kind_of_event(painter->summarizer, event);
    if (kind == LABEL(UNKNOWN) || (event->flags & EVENT_ASYNC) ||
        (!event->duration_ps && kind != LABEL(WAIT)))
        return position + 1;
    close_contexts(painter, position);
    paint(painter, VEC_LAST(&painter->open).label, event->start_ps);
    uint32_t label = label_of(painter, event, kind);
    if (kind == LABEL(RUNTIME) || kind == LABEL(ANNOTATION) || kind == LABEL(PYTHON)) {
        uint32_t caller = kind == LABEL(RUNTIME) ? VEC_LAST(&painter->open).caller : label;
        VEC_PUSH(&painter->open, (Context){event, label, caller});
        return position + 1;
    }
    if (kind == LABEL(DISPATCH) && painter->summarizer->grouping->direct_loop &&
        (line->meanings & INTERRUPTING_MEANINGS))
        paint_interruptions(painter, event, label);
    paint(painter, label,
          event_end_ps(kind == LABEL(WAIT) ? end_of_wait(event, events + line->end) : event));
    return event->after;
}

static HostPieces paint_line(const Summarizer *summarizer, LedgerWriter *writer, const Line *line)
{
    Painter painter = {summarizer, writer,
                       .now_ps = summarizer->trace->events[line->first].start_ps};
    uint32_t untraced = ledger_label(writer, LABEL(UNTRACED), "", "");
    VEC_PUSH(&painter.open, (Context){NULL, untraced, untraced});
    for (uint32_t i = line->first; i < line->end;)
        i = paint_event(&painter, line, i);
    close_contexts(&painter, line->end);
    /* A step's marker may outlast all that is inside it. */
    for (uint32_t i = line->first; i < line->end; i = summarizer->trace->events[i].after)
        paint(&painter, untraced, event_end_ps(&summarizer->trace->events[i]));
    VEC_FREE(&painter.open);
    index_clear(&painter.known_labels);
    return painter.pieces;
}

/* The loop is silent while another thread runs its backward pass. */
static void add_backward_thread(const Summarizer *summarizer, LedgerWriter *writer,
                                const Line *line, HostPieces *pieces)
{
    HostPieces own = paint_line(summarizer, writer, line);
    size_t kept = 0;
    VEC_EACH(piece, &own) {
        if (ledger_kind(writer, piece->label) != LABEL(UNTRACED))
            own.at[kept++] = *piece;
    }
    own.count = kept;
    host_pieces_overlay(pieces, &own);
    VEC_FREE(&own);
}

static void add_collective_waits(const Grouping *grouping, LedgerWriter *writer, HostPieces *pieces)
{
    HostPieces waits = {0};
    VEC_EACH(wait, &grouping->collective_waits) {
        if (span_length(wait->span) > 0)
            VEC_PUSH(&waits, (HostPiece){wait->span, ledger_label(writer, LABEL(WAIT), "", "")});
    }
    VEC_SORT(&waits, host_pieces_compare);
    host_pieces_overlay(pieces, &waits);
    VEC_FREE(&waits);
}

HostPieces host_pieces_list(const Summarizer *summarizer, LedgerWriter *writer)
{
    const Line *loop = find_loop_line(summarizer);
    if (!loop)
        return (HostPieces){0};
    HostPieces pieces = paint_line(summarizer, writer, loop);
    size_t threads = 0;
    VEC_EACH(line, &summarizer->host->lines) {
        if (line != loop && (line->meanings & MEANING_BIT(MEANING_BACKWARD)) &&
            threads++ < MAX_BACKWARD_THREADS)
            add_backward_thread(summarizer, writer, line, &pieces);
    }
    add_collective_waits(summarizer->grouping, writer, &pieces);
    return pieces;
}
