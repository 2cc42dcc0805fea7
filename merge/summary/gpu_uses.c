#include "merge/summary/gpu_uses.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "merge/trace/stats.h"

#define KEY_BIT(key) (UINT64_C(1) << (key))

/* A hash of the encoded stats that tell uses apart. */
static uint64_t fingerprint(const Trace *trace, const Plane *plane, const Event *event)
{
    const uint64_t telling = KEY_BIT(STAT_KERNEL_DETAILS) | KEY_BIT(STAT_HLO_OP) |
                             KEY_BIT(STAT_HLO_MODULE) | KEY_BIT(STAT_PROGRAM_ID) |
                             KEY_BIT(STAT_TF_OP) | KEY_BIT(STAT_LEVEL_0) | KEY_BIT(STAT_NAME) |
                             KEY_BIT(STAT_SHAPE) | KEY_BIT(STAT_EQUATION);
    uint64_t hash = 0;
    Wire stats = event_stats(trace, plane, event).rest;
    for (Wire stat; xspace_next_stat(&stats, XEVENT_STAT, &stat);) {
        const StatType *type = plane_stat_type(plane, xspace_stat_id(stat));
        if (type && (telling & KEY_BIT(type->key)))
            hash = hash * 31 + XXH3_64bits(stat.at, wire_size(stat));
    }
    return hash;
}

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
    if (plane->kind != PLANE_GPU || !plane->lines.count)
        return uses;
    g_auto(Index) positions = {0};
    uses.first_event = plane->lines.at[0].first;
    uses.of_event = g_new(uint32_t, VEC_LAST(&plane->lines).end - uses.first_event);
    VEC_EACH(line, &plane->lines) {
        if (line_is_derived(line))
            continue;
        LINE_EACH(event, trace, line) {
            uint32_t use = index_add(&positions, fingerprint(trace, plane, event), event->type,
                                     uses.all.count);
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
