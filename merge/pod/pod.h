/* The pod model: every trace's summary, on one clock, with steps and collectives paired. All
 * multi-host tools are functions of it. It owns what it points to, except its Inputs. */
#pragma once

#include "common/names.h"
#include "merge/inputs/inputs.h"
#include "merge/pod/shares.h"
#include "merge/summary/time_kind.h"
#include "proto/podprof/summary.pb-c.h"

typedef enum {
    CLOCK_ASSUMED,   /* taken to agree with the others */
    CLOCK_MEASURED,  /* by the capture */
    CLOCK_ESTIMATED, /* from the ends of collectives */
} ClockSource;

typedef struct {
    char *name;
    const Input *input;
    const Podprof__Profile *profile;
    /* A time in the trace, plus this, is the time on the pod's clock, which starts at 0 with the
     * earliest trace. */
    int64_t shift_ps;
    ClockSource clock;
    int64_t clock_offset_ns, clock_bound_ns;
    uint32_t first_core, end_core; /* into Pod.cores */
    bool steps_unpaired;           /* it has steps, and nothing ties them to the others' */
    bool numbers_defy_time;        /* paired by numbers, though it ran at another time */
    bool checksum_differs;         /* from the manifest's */
    uint32_t *pod_steps;           /* for each of profile->steps, its place in Pod.steps */
} PodTrace;

/* Its position in Pod.cores is its exported id. A host without devices among hosts that have them
 * has no core. */
typedef struct {
    uint32_t trace;
    const Podprof__Core *data;
} PodCore;

typedef struct {
    uint32_t core;
    const Podprof__CoreStep *data;
} PodCell;

/* One step of the pod. Near the window's edges some cores may lack it. */
typedef struct {
    uint32_t number; /* as exported: the user's where all traces agree and it fits, else an index */
    VEC(PodCell) cells; /* by core */
} PodStep;

typedef struct {
    uint32_t core;
    const Podprof__Launch *launch;
} Participant;

/* The launches on different cores whose collectives were the same ones. */
typedef struct {
    uint32_t first, end; /* into Pod.participants, by core */
    uint32_t step;       /* into Pod.steps, or INDEX_NONE */
    int64_t end_ps;      /* on the pod's clock */
} Meeting;

typedef enum { PAIRED_NOTHING, PAIRED_BY_LAUNCH_ID, PAIRED_BY_NUMBER, PAIRED_BY_TIME } Pairing;

/* One XLA program, on however many hosts. */
typedef struct {
    uint64_t id, outline_hash;
    char *name;
    bool has_hlo;      /* in any trace */
    char *label;       /* as in OpMetrics.program */
    uint32_t position; /* in Pod.programs */
} PodProgram;

typedef struct {
    Xprof__OpMetrics *metrics;
    const PodProgram *program; /* NULL outside XLA, and where no trace names it */
    Shares shares;
} PodOp;

typedef struct {
    VEC(PodOp) ops;            /* in order of first appearance; IDLE is among them */
    Xprof__OpMetricsDb totals; /* its own list of ops is empty */
    Index positions;
} OpTable;

typedef struct {
    Xprof__KernelReport *report;
    Shares shares;
} PodKernel;

typedef VEC(char *) Notes;

typedef struct {
    Arena *arena;
    Inputs *inputs;
    VEC(PodTrace) traces; /* those that could be read, by name */
    VEC(PodCore) cores;
    VEC(PodStep) steps;
    VEC(Participant) participants;
    VEC(Meeting) meetings; /* by end */
    Pairing step_pairing;  /* the weakest rule that any trace needed */
    Pairing launch_pairing;
    bool launch_pairing_ambiguous;
    int64_t origin_ns; /* Unix time at the pod clock's 0, or 0 if no trace says */

    Xprof__HardwareType hardware;
    char *device_type;
    Xprof__PerfEnv *perf_env; /* NULL without devices */
    OpTable host_ops, device_ops;
    VEC(PodKernel) kernels;         /* one row for a kernel across hosts, by falling total time */
    VEC(Podprof__Module *) modules; /* each name and id once */
    VEC(PodProgram *) programs;     /* those that ran ops */
    VEC(Podprof__FunctionCalls *) functions;
    Notes info, warnings, errors;
    char *absent_ranks; /* like "ranks 2-7", if the traces' world size implies any; else NULL */

    /* For folding. */
    bool lacks_tables;
    Names names;
    GHashTable *kernel_positions;
    Index module_positions, program_positions, function_positions;
} Pod;

/* Summarizes the inputs on `threads` threads (0: one per core) and folds them in one at a time.
 * Those that cannot be read are marked absent; it fails only if none can. */
Pod *pod_build(Inputs *inputs, unsigned threads, GError **error);
/* The same, but a large pod that has summaries is left without ops, kernels, modules and functions,
 * which the verdict does not need. pod_add_tables() completes it, and may add warnings. */
Pod *pod_build_for_verdict(Inputs *inputs, unsigned threads, GError **error);
bool pod_add_tables(Pod *pod, unsigned threads, GError **error);
void pod_free(Pod *pod);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pod, pod_free)

/* These return messages in `arena` that borrow from the pod. */
Xprof__OpStats *pod_op_stats(const Pod *pod, Arena *arena);
Xprof__RunEnvironment *pod_run_environment(const Pod *pod, Arena *arena);
Xprof__Diagnostics *pod_diagnostics(const Pod *pod, Arena *arena);
Xprof__TfFunctionDb *pod_tf_functions(const Pod *pod, Arena *arena);

/* "launch ids", "step numbers", "corrected time" or "nothing". */
const char *pairing_name(Pairing pairing);
/* Into Pod.steps, or INDEX_NONE. */
uint32_t pod_step_of_launch(const Pod *pod, Participant who);
