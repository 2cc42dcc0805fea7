#include "merge/summary/tpu_ops.h"

TpuOps tpu_ops_list(const Trace *trace, const Plane *plane)
{
    TpuOps ops = {0};
    const Line *line = tpu_op_line(plane);
    if (!line)
        return ops;
    ops.capacity = line->end - line->first;
    ops.at = g_new(TpuOp, ops.capacity);
    VEC(size_t) open = {0};
    LINE_EACH(event, trace, line) {
        Span span = event_device_span(trace, plane, event);
        int64_t duration_ps = span.end_ps - span.start_ps;
        while (open.count && (span.start_ps < ops.at[VEC_LAST(&open)].span.start_ps ||
                              span.end_ps > ops.at[VEC_LAST(&open)].span.end_ps))
            open.count--;
        if (open.count)
            ops.at[VEC_LAST(&open)].self_ps -= duration_ps;
        VEC_PUSH(&open, ops.count);
        VEC_PUSH(&ops, (TpuOp){event, span, duration_ps});
    }
    VEC_FREE(&open);
    return ops;
}
