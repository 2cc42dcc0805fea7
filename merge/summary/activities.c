/* Where a host or a device spent its own time in each step, for naming a straggler's cause. */
#include "merge/summary/summarizer.h"

/* What slows a step by a tenth is among this many of the largest. */
enum { MAX_ACTIVITIES = 24, PS_PER_US = 1000000 };

typedef struct {
    uint32_t type;
    Podprof__Activities__Kind kind;
    int64_t total_ps;
} Total;

typedef struct {
    Summarizer *summarizer;
    const Plane *plane;
    Total *totals;     /* by type, from the plane's first */
    uint32_t *columns; /* the same; INDEX_NONE for types that are not kept. NULL while totalling. */
    int64_t *self_ps;  /* by step and column */
} Tally;

static inline bool is_wanted(const Tally *tally, const Event *event)
{
    uint32_t first_type = tally->plane->first_type;
    return event->type >= first_type &&
           (!tally->columns || tally->columns[event->type - first_type] != INDEX_NONE);
}

static inline void count(Tally *tally, const Event *event, uint32_t step,
                         Podprof__Activities__Kind kind, int64_t self_ps)
{
    if (step == INDEX_NONE || !is_wanted(tally, event))
        return;
    uint32_t type = event->type - tally->plane->first_type;
    if (!tally->columns)
        tally->totals[type] = (Total){event->type, kind, tally->totals[type].total_ps + self_ps};
    else
        tally->self_ps[(size_t)step * MAX_ACTIVITIES + tally->columns[type]] += self_ps;
}

/* Events come in order, so the step seldom changes from one to the next. */
static inline uint32_t follow_step(const Summarizer *summarizer, uint32_t step, int64_t time_ps)
{
    bool stays = step != INDEX_NONE && step + 1 < summarizer->profile->n_steps &&
                 time_ps < summarizer->step_spans[step + 1].start_ps;
    return stays ? step : step_at(summarizer, time_ps);
}

/* The runtime's events and collectives mostly wait for others, so they are nobody's own work. */
static void count_host_line(Tally *tally, const Line *line)
{
    const Summarizer *summarizer = tally->summarizer;
    const Trace *trace = summarizer->trace;
    uint32_t own_work = ROLE_BIT(ROLE_GET_NEXT), step = INDEX_NONE;
    if (!line_is_tf_data(line))
        own_work |= ROLE_BIT(ROLE_PLAIN) | ROLE_BIT(ROLE_STEP_NAME) | ROLE_BIT(ROLE_INFEED);
    for (uint32_t i = line->first; i < line->end && (line->roles & own_work);) {
        const Event *event = &trace->events[i++];
        const TypeInfo *info = event_info(summarizer->grouping, event);
        if (info->role == ROLE_GET_NEXT) {
            step = follow_step(summarizer, step, event->start_ps);
            count(tally, event, step, PODPROF__ACTIVITIES__KIND__INPUT, event->duration_ps);
            i = event->after;
        } else if (is_collective(summarizer, event) || info->role == ROLE_ITERATOR) {
            i = event->after;
        } else if ((own_work & ROLE_BIT(info->role)) && !(event->flags & EVENT_MARKED) &&
                   is_wanted(tally, event)) {
            bool is_op = info->op_kind != OP_NONE || (event->flags & EVENT_HLO_OP);
            step = follow_step(summarizer, step, event->start_ps);
            count(tally, event, step,
                  is_op ? PODPROF__ACTIVITIES__KIND__OP : PODPROF__ACTIVITIES__KIND__ANNOTATION,
                  event->after == i ? event->duration_ps : event_self_ps(trace, event));
        }
    }
}

static void count_gpu_line(Tally *tally, const Line *line)
{
    const Summarizer *summarizer = tally->summarizer;
    LINE_EACH(event, summarizer->trace, line) {
        bool copies = event_info(summarizer->grouping, event)->op_kind >= OP_COPY_TO_DEVICE;
        if (!is_collective(summarizer, event))
            count(tally, event, step_of_event(summarizer, event),
                  copies ? PODPROF__ACTIVITIES__KIND__COPY : PODPROF__ACTIVITIES__KIND__KERNEL,
                  event->duration_ps);
    }
}

static void count_plane(Tally *tally, const TpuOps *tpu_ops)
{
    VEC_EACH(line, &tally->plane->lines) {
        if (tally->plane->kind == PLANE_HOST && !line_is_derived(line))
            count_host_line(tally, line);
        else if (tally->plane->kind == PLANE_GPU && !line_is_derived(line))
            count_gpu_line(tally, line);
    }
    VEC_EACH(op, tpu_ops) {
        if (!is_collective(tally->summarizer, op->event))
            count(tally, op->event, step_of_event(tally->summarizer, op->event),
                  PODPROF__ACTIVITIES__KIND__OP, op->self_ps);
    }
}

static int compare_totals(const void *left, const void *right)
{
    const Total *a = left, *b = right;
    return COMPARE(b->total_ps, a->total_ps) ?: COMPARE(a->type, b->type);
}

static void describe(const Tally *tally, const Total *total, Podprof__Activities *out)
{
    const Summarizer *summarizer = tally->summarizer;
    const EventType *type = &summarizer->trace->types.at[total->type];
    bool on_tpu = tally->plane->kind >= PLANE_TPU;
    bool is_infeed = on_tpu && tpu_time_kind(tpu_category(summarizer, tally->plane, total->type)) ==
                                   TIME_DEVICE_WAIT_HOST;
    MESSAGE_APPEND(summarizer->arena, out, names,
                   on_tpu && type->display_name[0] ? type->display_name
                                                   : summarizer->grouping->ops[total->type].name);
    MESSAGE_APPEND(summarizer->arena, out, kinds,
                   is_infeed ? PODPROF__ACTIVITIES__KIND__INPUT : total->kind);
}

/* One pass finds the largest, and a second spreads them over the steps. */
static Podprof__Activities *tally_plane(Summarizer *summarizer, const Plane *plane,
                                        const TpuOps *tpu_ops)
{
    Podprof__Activities *out = MESSAGE_NEW(summarizer->arena, podprof__activities);
    size_t types = plane->end_type - plane->first_type, steps = summarizer->profile->n_steps;
    if (!types || !steps)
        return out;
    g_autofree Total *totals = g_new0(Total, types);
    g_autofree uint32_t *columns = g_new(uint32_t, types);
    g_autofree int64_t *self_ps = g_new0(int64_t, steps * MAX_ACTIVITIES);
    Tally tally = {summarizer, plane, totals, NULL, self_ps};
    count_plane(&tally, tpu_ops);

    SORT(totals, types, compare_totals);
    memset(columns, 0xff, types * sizeof *columns);
    for (size_t i = 0; i < MIN(types, MAX_ACTIVITIES) && totals[i].total_ps > 0; i++) {
        columns[totals[i].type - plane->first_type] = i;
        describe(&tally, &totals[i], out);
    }
    tally.columns = columns;
    count_plane(&tally, tpu_ops);

    out->self_us = arena_array(summarizer->arena, uint32_t, steps * out->n_names);
    for (size_t step = 0; step < steps; step++) {
        for (size_t i = 0; i < out->n_names; i++) {
            int64_t us = (self_ps[step * MAX_ACTIVITIES + i] + PS_PER_US / 2) / PS_PER_US;
            out->self_us[out->n_self_us++] = CLAMP(us, 0, UINT32_MAX);
        }
    }
    return out;
}

void summarize_activities(Summarizer *summarizer)
{
    summarizer->profile->host_activities = tally_plane(summarizer, summarizer->host, &(TpuOps){0});
    VEC_EACH(core, &summarizer->cores) {
        core->out->activities = runs_on_cpu(summarizer)
                                    ? MESSAGE_NEW(summarizer->arena, podprof__activities)
                                    : tally_plane(summarizer, core->plane, &core->tpu_ops);
    }
}
