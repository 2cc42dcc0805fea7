#include "merge/summary/device/tpu_ops.h"

#include "common/heap.h"
#include "merge/trace/stats.h"

static inline Span choose_span(const Event *event, bool given, int64_t start_ps,
                               int64_t duration_ps)
{
    return given && start_ps >= 0 && duration_ps >= 0
               ? (Span){start_ps, start_ps + duration_ps}
               : (Span){event->start_ps, event_end_ps(event)};
}

Span event_device_span(const Trace *trace, const Plane *plane, const Event *event)
{
    KnownStats stats;
    event_known_stats(trace, plane, event, &stats);
    return choose_span(event,
                       stats_have(&stats, STAT_DEVICE_OFFSET_PS) &&
                           stats_have(&stats, STAT_DEVICE_DURATION_PS),
                       stats_integer(&stats, STAT_DEVICE_OFFSET_PS),
                       stats_integer(&stats, STAT_DEVICE_DURATION_PS));
}

TpuOps tpu_ops_list(const Trace *trace, const Plane *plane)
{
    const Line *line = tpu_op_line(plane);
    if (!line)
        return (TpuOps){0};
    size_t count = line->end - line->first;
    TpuOp *ops = heap_array(count, sizeof *ops), *op = ops;
    const DeviceTime *time = line->device_times;
    VEC(TpuOp *) open = {0};
    LINE_EACH(event, trace, line) {
        Span span = choose_span(event, true, time->start_ps, time->duration_ps);
        time++;
        while (open.count && (span.start_ps < VEC_LAST(&open)->span.start_ps ||
                              span.end_ps > VEC_LAST(&open)->span.end_ps))
            open.count--;
        if (open.count)
            VEC_LAST(&open)->self_ps -= span_length(span);
        *op = (TpuOp){event, span, span_length(span)};
        VEC_PUSH(&open, op++);
    }
    VEC_FREE(&open);
    return (TpuOps){ops, count, count};
}
