#include "merge/summary/device/gpu_uses.h"

static void count_launch(GpuUse *use, const Event *event)
{
    uint64_t ps = event->duration_ps, ns = ps / 1000;
    use->launches++;
    use->time_ps += ps;
    use->min_ps = MIN(use->min_ps, ps);
    use->eager |= (event->flags & EVENT_EAGER) != 0;
    if (!ps)
        return;
    use->timed_launches++;
    use->total_ns += ns;
    use->min_ns = MIN(use->min_ns, ns);
    use->max_ns = MAX(use->max_ns, ns);
}

GpuUses gpu_uses_find(const Trace *trace, const Plane *plane)
{
    GpuUses uses = {.active = {INT64_MAX, INT64_MIN}};
    if (!plane->lines.count)
        return uses;
    g_auto(Index) positions = {0};

    uses.first_event = plane->lines.at[0].first;
    uses.of_event = g_new(uint32_t, VEC_LAST(&plane->lines).end - uses.first_event);
    VEC_EACH(line, &plane->lines) {
        if (line_is_derived(line))
            continue;
        LINE_EACH(event, trace, line) {
            uint32_t use =
                index_add(&positions, line->fingerprints[event - trace->events - line->first],
                          event->type, uses.all.count);
            if (use == uses.all.count)
                VEC_PUSH(&uses.all,
                         (GpuUse){.example = event, .min_ps = UINT64_MAX, .min_ns = UINT64_MAX});
            uses.of_event[event - trace->events - uses.first_event] = use;
            uses.active = span_hull(uses.active, (Span){event->start_ps, event_end_ps(event)});
            count_launch(&uses.all.at[use], event);
        }
    }
    return uses;
}

void gpu_uses_clear(GpuUses *uses)
{
    VEC_FREE(&uses->all);
    g_free(uses->of_event);
}
