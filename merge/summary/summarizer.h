/* What the parts of summarize() share. */
#pragma once

#include "common/names.h"
#include "merge/summary/device/gpu_uses.h"
#include "merge/summary/device/tpu_ops.h"
#include "merge/summary/programs.h"
#include "merge/summary/time_kind.h"
#include "merge/trace/group.h"
#include "merge/trace/stats.h"
#include "proto/message.h"

/* A core in the making. The CPU's plane is the host's. */
typedef struct {
    const Plane *plane;
    Podprof__Core *out;
    TpuOps tpu_ops;
    GpuUses gpu_uses;
} CoreSource;

typedef struct {
    Trace *trace;
    Grouping *grouping;
    ProgramCache *cache;
    Programs *programs;
    Arena *arena;
    Podprof__Summary *summary;
    Podprof__Profile *profile;
    const Plane *host; /* an empty plane if the trace has none */
    VEC(CoreSource) cores;
    /* Per event type: whether its events are collectives. */
    bool *collective_types;
    Names tpu_categories;
    uint32_t *tpu_category_of_type;
    /* Filled in by summarize_steps(): for each group its place in profile->steps, or INDEX_NONE;
     * and for each step its extent on the host, or else on the first core. */
    uint32_t *step_of_group;
    Span *step_spans;
} Summarizer;

void find_kinds_of_types(Summarizer *summarizer);

/* The analyses. They may run side by side, each on its own copy of the Summarizer with its own
 * arena, so each writes only its own part of the summary. */
void summarize_steps(Summarizer *summarizer);
void summarize_collectives(Summarizer *summarizer);
void summarize_activities(Summarizer *summarizer);
void summarize_host_ops(Summarizer *summarizer);
void summarize_device_ops(Summarizer *summarizer);
void summarize_kernels(Summarizer *summarizer);
void summarize_functions(Summarizer *summarizer);
void summarize_tf_data(Summarizer *summarizer);

/* Each adds to its cores a CoreStep for every well-formed group, with the group's id as `step`. */
void sweep_steps(Summarizer *summarizer);
void measure_tpu_steps(Summarizer *summarizer);
Podprof__CoreStep *add_core_step(Summarizer *summarizer, Podprof__Core *core, uint32_t group,
                                 Span span);

TimeKind gpu_time_kind(const Summarizer *summarizer, const Plane *plane, const Event *event);
TimeKind tpu_time_kind(const char *category);

/* The last step that began at or before `time_ps`, or INDEX_NONE outside all steps. */
uint32_t step_at(const Summarizer *summarizer, int64_t time_ps);

static inline uint32_t step_of_event(const Summarizer *summarizer, const Event *event)
{
    return event->group == GROUP_NONE ? INDEX_NONE : summarizer->step_of_group[event->group];
}

static inline bool is_collective(const Summarizer *summarizer, const Event *event)
{
    return (event->flags & EVENT_COLLECTIVE) || summarizer->collective_types[event->type];
}

static inline char *tpu_category(const Summarizer *summarizer, uint32_t type)
{
    return summarizer->tpu_categories.texts.at[summarizer->tpu_category_of_type[type]];
}

static inline bool runs_on_cpu(const Summarizer *summarizer)
{
    return summarizer->profile->hardware == XPROF__HARDWARE_TYPE__CPU_ONLY;
}

/* The instruction behind a GPU event. Nested ones are joined by "::", the innermost last. */
Wire innermost_hlo_op(const KnownStats *stats);

/* The framework op behind a GPU event, as NAME:TYPE. Empty if there is none. */
Wire framework_op(const KnownStats *stats);

/* An event's duration less that of the events directly inside it. */
int64_t event_self_ps(const Trace *trace, const Event *event);
