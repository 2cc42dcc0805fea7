/* Where a host or a device spent its own time in each step, for naming a straggler's cause. */
#include "common/parallel.h"
#include "merge/summary/device/tpu.h"
#include "merge/summary/origins.h"

/* What slows a step by a tenth is among this many of the largest. */
enum { MAX_ACTIVITIES = 24, PS_PER_US = 1000000, NO_COLUMN = UINT8_MAX };

typedef enum {
    TREAT_AS_NOTHING,
    TREAT_AS_WORK,
    TREAT_AS_INPUT,   /* with all that is inside it */
    TREAT_AS_WAITING, /* nobody's own work, and nor is what is inside it */
} Treatment;

typedef struct {
    int64_t total_ps;
    const Event *longest;
    uint32_t calls;
    uint8_t treatment;
    uint8_t kind;   /* a Podprof__Activities__Kind */
    uint8_t column; /* its place among the largest */
} TypeTally;

/* One pass finds the largest types, and a second spreads them over the steps. */
typedef enum { PASS_TOTAL, PASS_SPREAD } Pass;

typedef struct {
    const Summarizer *summarizer;
    const Plane *plane;
    const TpuOps *tpu_ops;
    const GpuUses *gpu_uses;
    TypeTally *types; /* the unnamed type, and then the plane's */
    uint32_t largest[MAX_ACTIVITIES];
    size_t largest_count;
    int64_t *self_ps; /* by step and column */
} Tally;

static inline TypeTally *tally_of(const Tally *tally, uint32_t type)
{
    return &tally->types[type ? type - tally->plane->first_type + 1 : 0];
}

static inline void count(const Tally *tally, Pass pass, TypeTally *type, const Event *event,
                         uint32_t step, Podprof__Activities__Kind kind, int64_t self_ps)
{
    if (step == INDEX_NONE)
        return;
    if (pass == PASS_TOTAL) {
        type->total_ps += self_ps;
        type->calls++;
        type->kind = kind;
        if (!type->longest || event->duration_ps > type->longest->duration_ps)
            type->longest = event;
    } else if (type->column != NO_COLUMN) {
        tally->self_ps[(size_t)step * MAX_ACTIVITIES + type->column] += self_ps;
    }
}

/* Events come in order, so the step seldom changes from one to the next. */
typedef struct {
    uint32_t step;
    int64_t until_ps;
} StepCursor;

static inline uint32_t follow_step(const Summarizer *summarizer, StepCursor *cursor,
                                   int64_t time_ps)
{
    if (G_UNLIKELY(time_ps >= cursor->until_ps)) {
        cursor->step = step_at(summarizer, time_ps);
        bool has_next =
            cursor->step != INDEX_NONE && cursor->step + 1 < summarizer->profile->n_steps;
        cursor->until_ps = has_next ? summarizer->step_spans[cursor->step + 1].start_ps : INT64_MIN;
    }
    return cursor->step;
}

/* The runtime's events and collectives mostly wait for others, so they are nobody's own work.
 * Compiling is a part of the step's breakdown, and its passes mean nothing to a user. */
static Treatment host_treatment(const Summarizer *summarizer, uint32_t type)
{
    EventMeaning meaning = summarizer->grouping->types[type].meaning;
    if (meaning == MEANING_INPUT_WAIT)
        return TREAT_AS_INPUT;
    if (summarizer->collective_types[type] || meaning == MEANING_ITERATOR ||
        meaning == MEANING_COMPILE)
        return TREAT_AS_WAITING;
    return meaning == MEANING_PLAIN || (MEANING_BIT(meaning) & STEP_MEANINGS) ||
                   meaning == MEANING_INFEED || meaning == MEANING_DIRECT_OP
               ? TREAT_AS_WORK
               : TREAT_AS_NOTHING;
}

static inline __attribute__((always_inline)) void count_host_line(const Tally *tally, Pass pass,
                                                                  const Line *line)
{
    const Summarizer *summarizer = tally->summarizer;
    bool only_input = line->prepares_input;
    if (only_input && !(line->meanings & MEANING_BIT(MEANING_INPUT_WAIT)))
        return;
    const Event *events = summarizer->trace->events;
    StepCursor cursor = {.until_ps = INT64_MIN};
    for (uint32_t i = line->first, end = line->end; i < end;) {
        const Event *event = &events[i++];
        EVENTS_PREFETCH_AFTER(event);
        TypeTally *type = tally_of(tally, event->type);
        if (type->treatment == TREAT_AS_NOTHING && !(event->flags & EVENT_COLLECTIVE))
            continue;
        if (type->treatment == TREAT_AS_INPUT) {
            count(tally, pass, type, event, follow_step(summarizer, &cursor, event->start_ps),
                  PODPROF__ACTIVITIES__KIND__INPUT, event->duration_ps);
            i = event->after;
        } else if (type->treatment == TREAT_AS_WAITING || (event->flags & EVENT_COLLECTIVE)) {
            i = event->after;
        } else if (!only_input && !(event->flags & EVENT_MARKED)) {
            bool is_op = (event->flags & EVENT_HLO_OP) ||
                         event_info(summarizer->grouping, event)->op_kind != OP_NONE;
            count(tally, pass, type, event, follow_step(summarizer, &cursor, event->start_ps),
                  is_op ? PODPROF__ACTIVITIES__KIND__OP : PODPROF__ACTIVITIES__KIND__ANNOTATION,
                  event->after == i ? event->duration_ps : event_self_ps(summarizer->trace, event));
        }
    }
}

static inline __attribute__((always_inline)) void
count_device_event(const Tally *tally, Pass pass, const Event *event, int64_t self_ps)
{
    TypeTally *type = tally_of(tally, event->type);
    if (type->treatment == TREAT_AS_WORK && !(event->flags & EVENT_COLLECTIVE))
        count(tally, pass, type, event, step_of_event(tally->summarizer, event), type->kind,
              self_ps);
}

static inline __attribute__((always_inline)) void count_plane(const Tally *shared, Pass pass)
{
    /* A copy stays in registers. */
    const Tally tally = *shared;
    VEC_EACH(line, &tally.plane->lines) {
        if (tally.plane->kind == PLANE_HOST && !line_is_derived(line)) {
            count_host_line(&tally, pass, line);
        } else if (tally.plane->kind == PLANE_GPU && !line_is_derived(line)) {
            LINE_EACH(event, tally.summarizer->trace, line)
                count_device_event(&tally, pass, event, event->duration_ps);
        }
    }
    VEC_EACH(op, tally.tpu_ops)
        count_device_event(&tally, pass, op->event, op->self_ps);
}

static TypeTally start_type(const Tally *tally, uint32_t type)
{
    const Summarizer *summarizer = tally->summarizer;
    TypeTally start = {.treatment =
                           summarizer->collective_types[type] ? TREAT_AS_WAITING : TREAT_AS_WORK,
                       .kind = PODPROF__ACTIVITIES__KIND__OP,
                       .column = NO_COLUMN};
    if (tally->plane->kind == PLANE_HOST)
        start.treatment = host_treatment(summarizer, type);
    else if (tally->plane->kind == PLANE_GPU)
        start.kind = summarizer->grouping->types[type].op_kind >= OP_COPY_TO_DEVICE
                         ? PODPROF__ACTIVITIES__KIND__COPY
                         : PODPROF__ACTIVITIES__KIND__KERNEL;
    return start;
}

/* Keeps the largest in order; of equals, the earlier type. */
static void offer_type(Tally *tally, uint32_t type)
{
    int64_t total_ps = tally_of(tally, type)->total_ps;
    size_t place = tally->largest_count;
    while (place && tally_of(tally, tally->largest[place - 1])->total_ps < total_ps)
        place--;
    if (total_ps <= 0 || place == MAX_ACTIVITIES)
        return;
    tally->largest_count = MIN(tally->largest_count + 1, MAX_ACTIVITIES);
    memmove(&tally->largest[place + 1], &tally->largest[place],
            (tally->largest_count - 1 - place) * sizeof *tally->largest);
    tally->largest[place] = type;
}

static void tally_plane(void *tallies, size_t index)
{
    Tally *tally = (Tally *)tallies + index;
    const Plane *plane = tally->plane;
    size_t steps = tally->summarizer->profile->n_steps;
    if (!steps)
        return;
    tally->types = g_new0(TypeTally, plane->end_type - plane->first_type + 1);
    for (uint32_t type = plane->first_type; type < plane->end_type; type++)
        *tally_of(tally, type) = start_type(tally, type);
    count_plane(tally, PASS_TOTAL);

    for (uint32_t type = plane->first_type; type < plane->end_type; type++)
        offer_type(tally, type);
    for (size_t i = 0; i < tally->largest_count; i++)
        tally_of(tally, tally->largest[i])->column = i;
    for (uint32_t type = plane->first_type; type < plane->end_type; type++) {
        TypeTally *own = tally_of(tally, type);
        if (own->treatment == TREAT_AS_WORK && own->column == NO_COLUMN)
            own->treatment = TREAT_AS_NOTHING;
    }
    tally->self_ps = g_new0(int64_t, steps * MAX_ACTIVITIES);
    count_plane(tally, PASS_SPREAD);
}

static void describe(const Tally *tally, uint32_t type_id, Podprof__Activities *out)
{
    const Summarizer *summarizer = tally->summarizer;
    const EventType *type = &summarizer->trace->types.at[type_id];
    bool on_tpu = tally->plane->kind >= PLANE_TPU;
    bool is_infeed =
        on_tpu && tpu_time_kind(tpu_category(summarizer, type_id)) == TIME_DEVICE_WAIT_HOST;
    MESSAGE_APPEND(summarizer->arena, out, names,
                   on_tpu && type->display_name[0] ? type->display_name
                                                   : summarizer->grouping->ops[type_id].name);
    MESSAGE_APPEND(summarizer->arena, out, kinds,
                   is_infeed ? PODPROF__ACTIVITIES__KIND__INPUT : tally_of(tally, type_id)->kind);
    MESSAGE_APPEND(summarizer->arena, out, calls, tally_of(tally, type_id)->calls);
    OpOrigin origin =
        tally->plane->kind == PLANE_GPU
            ? kernel_origin(summarizer, tally->plane, tally->gpu_uses, type_id)
            : event_origin(summarizer, tally->plane, tally_of(tally, type_id)->longest);
    MESSAGE_APPEND(summarizer->arena, out, scopes, origin.scope);
    MESSAGE_APPEND(summarizer->arena, out, wheres, origin.where);
}

/* Frees the tally's arrays. */
static Podprof__Activities *finish(Tally *tally)
{
    Arena *arena = tally->summarizer->arena;
    size_t steps = tally->summarizer->profile->n_steps;
    Podprof__Activities *out = MESSAGE_NEW(arena, podprof__activities);
    for (size_t i = 0; i < tally->largest_count; i++)
        describe(tally, tally->largest[i], out);
    out->self_us = arena_array(arena, uint32_t, steps * out->n_names);
    for (size_t step = 0; step < steps; step++) {
        for (size_t i = 0; i < out->n_names; i++) {
            int64_t us = (tally->self_ps[step * MAX_ACTIVITIES + i] + PS_PER_US / 2) / PS_PER_US;
            out->self_us[out->n_self_us++] = CLAMP(us, 0, UINT32_MAX);
        }
    }
    g_free(tally->types);
    g_free(tally->self_ps);
    return out;
}

void summarize_activities(Summarizer *summarizer)
{
    size_t cores = summarizer->cores.count;
    g_autofree Tally *tallies = g_new(Tally, 1 + cores);
    tallies[0] = (Tally){summarizer, summarizer->host, &(TpuOps){0}};
    for (size_t i = 0; i < cores; i++)
        tallies[1 + i] =
            (Tally){summarizer, summarizer->cores.at[i].plane, &summarizer->cores.at[i].tpu_ops,
                    &summarizer->cores.at[i].gpu_uses};
    /* A CPU's activities are its host's. */
    parallel_for(summarizer->device->runs_on_host ? 1 : 1 + cores, summarizer->trace->threads,
                 tally_plane, tallies);
    summarizer->profile->host_activities = finish(&tallies[0]);
    for (size_t i = 0; i < cores; i++)
        summarizer->cores.at[i].out->activities = finish(&tallies[1 + i]);
}
