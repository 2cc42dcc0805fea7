/* When the host compiled. JAX's events cover all of it. TensorFlow's cover only pieces, and the
 * call or the op around them says where it began. */
#include "merge/trace/stats.h"
#include "merge/trace/steps/group_stages.h"

static bool is_tracing_call(const Trace *trace, const Plane *plane, const Event *event)
{
    static const char traced[] = "traced";
    Wire mode = stat_find(event_stats(trace, plane, event), "tf_function_call").text;
    return wire_size(mode) >= strlen(traced) && memcmp(mode.at, traced, strlen(traced)) == 0;
}

static void add_compile(Grouping *grouping, const Line *line, const Event *first, int64_t end_ps)
{
    size_t count = grouping->compiles.count;
    Compile *last = count ? &VEC_LAST(&grouping->compiles) : NULL;
    if (count && last->line == line && first->start_ps <= last->span.end_ps)
        last->span = span_hull(last->span, (Span){first->start_ps, end_ps});
    else
        VEC_PUSH(&grouping->compiles, (Compile){{first->start_ps, end_ps}, line, first});
}

static void find_on_line(Grouping *grouping, const Plane *plane, const Line *line)
{
    const Event *events = grouping->trace->events, *call = NULL, *op = NULL;
    for (uint32_t i = line->first; i < line->end;) {
        const Event *event = &events[i];
        const TypeInfo *info = event_info(grouping, event);
        call = call && call->after > i ? call : NULL;
        op = op && op->after > i ? op : NULL;
        if (info->meaning == MEANING_COMPILE)
            add_compile(grouping, line, call ?: op ?: event, event_end_ps(event));
        else if (info->op_kind == OP_TENSORFLOW)
            op = event;
        /* Between the tracing and the run, the graph is optimized. */
        else if (call && !op && info->meaning == MEANING_WRAPPER)
            add_compile(grouping, line, call, event->start_ps);
        else if (!call && (event->flags & EVENT_MARKED) &&
                 is_tracing_call(grouping->trace, plane, event))
            call = event;
        i = info->meaning == MEANING_COMPILE ? event->after : i + 1;
    }
}

void find_compiles(Grouping *grouping)
{
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (plane->kind == PLANE_HOST && (line->meanings & MEANING_BIT(MEANING_COMPILE)))
                find_on_line(grouping, plane, line);
        }
    }
}
