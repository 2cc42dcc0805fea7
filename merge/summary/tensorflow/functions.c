/* Calls of tf.functions, by how they ran: traced anew, from a cached graph, or eagerly. */
#include "merge/summary/summarizer.h"

typedef struct {
    Podprof__FunctionCalls *row;
    uint32_t after;
} OpenCall;

static Xprof__TfFunctionExecutionMode mode_of(Wire text)
{
    static const struct {
        const char *prefix;
        Xprof__TfFunctionExecutionMode mode;
    } modes[] = {
        {"eager", XPROF__TF_FUNCTION_EXECUTION_MODE__EAGER_MODE},
        {"traced", XPROF__TF_FUNCTION_EXECUTION_MODE__TRACED_MODE},
        {"notTraced", XPROF__TF_FUNCTION_EXECUTION_MODE__NOT_TRACED_MODE},
        {"concrete", XPROF__TF_FUNCTION_EXECUTION_MODE__CONCRETE_MODE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        size_t length = strlen(modes[i].prefix);
        if (wire_size(text) >= length && memcmp(text.at, modes[i].prefix, length) == 0)
            return modes[i].mode;
    }
    return XPROF__TF_FUNCTION_EXECUTION_MODE__INVALID_MODE;
}

/* NULL if the event is no such call. */
static Podprof__FunctionCalls *count_call(Summarizer *summarizer, Index *positions,
                                          const Event *event)
{
    KnownStats stats;
    event_known_stats(summarizer->trace, summarizer->host, event, &stats);
    Xprof__TfFunctionExecutionMode mode = mode_of(stats_text(&stats, STAT_TF_FUNCTION_CALL));
    if (mode == XPROF__TF_FUNCTION_EXECUTION_MODE__INVALID_MODE)
        return NULL;
    Podprof__Summary *summary = summarizer->summary;
    uint32_t position = index_add(positions, event->type, mode, summary->n_functions);
    if (position == summary->n_functions)
        MESSAGE_ADD(summarizer->arena, summary, functions, podprof__function_calls);
    Podprof__FunctionCalls *row = summary->functions[position];
    row->name = summarizer->trace->types.at[event->type].name;
    row->mode = mode;
    row->count++;
    row->self_time_ps += event->duration_ps;
    row->tracing_count =
        MAX(row->tracing_count, (int64_t)stats_integer(&stats, STAT_TRACING_COUNT));
    return row;
}

void summarize_functions(Summarizer *summarizer)
{
    g_auto(Index) positions = {0};
    VEC(OpenCall) open = {0};
    VEC_EACH(line, &summarizer->host->lines) {
        for (uint32_t i = line->first; i < line->end && (line->flags & EVENT_MARKED); i++) {
            const Event *event = &summarizer->trace->events[i];
            Podprof__FunctionCalls *row =
                event->flags & EVENT_MARKED ? count_call(summarizer, &positions, event) : NULL;
            if (!row)
                continue;
            while (open.count && VEC_LAST(&open).after <= i)
                open.count--;
            if (open.count)
                VEC_LAST(&open).row->self_time_ps -= event->duration_ps;
            VEC_PUSH(&open, (OpenCall){row, event->after});
        }
    }
    VEC_FREE(&open);
}
