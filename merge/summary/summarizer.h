/* What the parts of summarize() share. */
#pragma once

#include "common/names.h"
#include "merge/summary/device/gpu_uses.h"
#include "merge/summary/device/tpu_ops.h"
#include "merge/summary/programs.h"
#include "merge/summary/time_kind.h"
#include "merge/trace/stats.h"
#include "merge/trace/steps/group.h"
#include "proto/message.h"

typedef struct DeviceKind DeviceKind;

/* One core's part in one collective. */
typedef struct {
    Span span;
    uint32_t name, module; /* from collectives_name() and collectives_module() */
    uint32_t step;         /* INDEX_NONE if it is not known */
    int64_t id;            /* of the launch */
    bool has_id;           /* GPUs give none */
    bool single; /* whether the id names this one call, as TensorFlow's instance key does */
    /* Whether `module` is a process group; if so, whether the trace names it, whether the call is
     * between two ranks, and whether it ends on all ranks at once. */
    bool of_group, group_is_known, is_message, ends_at_once;
    /* The rest is for the ledger. */
    uint32_t device;         /* which of a CPU's XLA devices made it */
    uint64_t run;            /* as in CorePiece */
    int64_t ready_before_ps; /* for the end of an asynchronous op, the time since its start */
    /* These two are filled in once the calls are totalled. */
    uint32_t launch;     /* into Core.launches */
    const char *program; /* empty if it is not known */
} CollectiveCall;

typedef VEC(CollectiveCall) CollectiveCalls;

/* Where one core's events are, and its part of the summary. The CPU's plane is the host's. */
typedef struct {
    const Plane *plane;
    Podprof__Core *out;
    /* Each is empty on any other kind of device. */
    TpuOps tpu_ops;
    GpuUses gpu_uses;
    CollectiveCalls calls; /* filled in by summarize_collectives() */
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
    const DeviceKind *device;
    VEC(CoreSource) cores;
    /* Per event type: whether its events are collectives. */
    bool *collective_types;
    /* On TPUs: the ops' categories, and each event type's place among them. */
    Names tpu_categories;
    uint32_t *tpu_category_of_type;
    /* Filled in by summarize_steps(): for each group its place in profile->steps, or INDEX_NONE;
     * and for each step its extent on the host, or else on the first core. */
    uint32_t *step_of_group;
    Span *step_spans;
} Summarizer;

/* The analyses. They may run side by side, each on its own copy of the Summarizer with its own
 * arena, so each writes only its own part of the summary. */
void summarize_steps(Summarizer *summarizer);
void summarize_collectives(Summarizer *summarizer);
void summarize_ledger(Summarizer *summarizer);
void summarize_activities(Summarizer *summarizer);
void summarize_host_ops(Summarizer *summarizer);
void summarize_functions(Summarizer *summarizer);
void summarize_tf_data(Summarizer *summarizer);

/* Its `step` is the group's id until summarize_steps() numbers the steps. */
Podprof__CoreStep *add_core_step(Summarizer *summarizer, Podprof__Core *core, uint32_t group,
                                 Span span);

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
