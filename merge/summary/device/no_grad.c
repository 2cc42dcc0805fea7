#include "merge/summary/device/no_grad.h"

#include "merge/dialect/pytorch.h"

/* Clipping, logging and making tensors need no gradients either, but are brief, or use other ops
 * than the model does. */
#define LEAST_SHARE_OF_STEP 0.1
#define LEAST_SHARE_IN_MODEL 0.5
enum { FEWEST_OPS = 8 };

typedef enum { OP_UNFOLLOWED, OP_FOLLOWED, OP_ENDS_PASS } OpRole;

typedef struct {
    const Event *event;
    OpRole role;
} LoopOp;

typedef VEC(LoopOp) LoopOps;

typedef struct {
    Span span;
    size_t ops;
    double all_ps, model_ps;
} Stretch;

static LoopOps list_outer_ops(const Summarizer *summarizer)
{
    const Line *loop = summarizer->grouping->direct_loop;
    LoopOps ops = {0};
    for (uint32_t i = loop->first; i < loop->end;) {
        const Event *event = &summarizer->trace->events[i];
        EventMeaning meaning = event_info(summarizer->grouping, event)->meaning;
        bool is_op = meaning == MEANING_DIRECT_OP;
        bool ends_pass = meaning == MEANING_BACKWARD || meaning == MEANING_STEP_END;
        bool is_followed =
            is_op && stat_find(event_stats(summarizer->trace, summarizer->host, event),
                               PYTORCH_GRADIENT_STAT)
                         .kind;
        if (is_op || ends_pass)
            VEC_PUSH(&ops, (LoopOp){event, ends_pass     ? OP_ENDS_PASS
                                           : is_followed ? OP_FOLLOWED
                                                         : OP_UNFOLLOWED});
        i = is_op || ends_pass || meaning == MEANING_INPUT_WAIT ? event->after : i + 1;
    }
    return ops;
}

static double shortest_step_ps(const Grouping *grouping)
{
    int64_t shortest = INT64_MAX;
    VEC_EACH(group, &grouping->groups) {
        if (group->is_step)
            shortest = MIN(shortest, group->end_ps - group->start_ps);
    }
    return (double)shortest;
}

static void end_stretch(Stretch *stretch, double least_ps, NoGradSpans *spans)
{
    if (stretch->ops >= FEWEST_OPS && stretch->model_ps >= least_ps &&
        stretch->model_ps >= LEAST_SHARE_IN_MODEL * stretch->all_ps)
        VEC_PUSH(spans, stretch->span);
    *stretch = (Stretch){0};
}

NoGradSpans no_grad_list_spans(const Summarizer *summarizer)
{
    LoopOps ops = list_outer_ops(summarizer);
    g_autofree bool *is_models = g_new0(bool, summarizer->trace->types.count);
    VEC_EACH(op, &ops)
        is_models[op->event->type] |= op->role == OP_FOLLOWED;
    double least_ps = LEAST_SHARE_OF_STEP * shortest_step_ps(summarizer->grouping);
    NoGradSpans spans = {0};
    Stretch stretch = {0};
    VEC_EACH(op, &ops) {
        if (op->role != OP_UNFOLLOWED) {
            end_stretch(&stretch, least_ps, &spans);
            continue;
        }
        Span span = {op->event->start_ps, event_end_ps(op->event)};
        stretch.span = stretch.ops++ ? span_hull(stretch.span, span) : span;
        stretch.all_ps += (double)span_length(span);
        stretch.model_ps += is_models[op->event->type] ? (double)span_length(span) : 0;
    }
    end_stretch(&stretch, least_ps, &spans);
    VEC_FREE(&ops);
    return spans;
}
