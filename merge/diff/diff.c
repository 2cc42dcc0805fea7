#include "merge/diff/diff.h"

#include <math.h>

#include "common/text.h"
#include "merge/diff/changes.h"
#include "merge/verdict/verdict.h"
#include "proto/message.h"

enum { DIFF_FORMAT = 1, FEW_STEPS = 4, STANDARD_ERRORS = 2 };

#define WARN(...) MESSAGE_APPEND(arena, diff, warnings, arena_printf(arena, __VA_ARGS__))

/* The cores of one step wait for each other, so each step is one sample. */
static double step_noise_ms(const Pod *pod)
{
    double mean = 0, squares = 0;
    size_t count = 0;
    VEC_EACH(step, &pod->steps) {
        if (!step->cells.count)
            continue;
        double duration = 0;
        VEC_EACH(cell, &step->cells)
            duration += cell->data->duration_ps / PS_PER_MS / step->cells.count;
        double distance = duration - mean;
        mean += distance / ++count;
        squares += distance * (duration - mean);
    }
    return count > 1 ? sqrt(squares / (count - 1) / count) : 0;
}

static Podprof__Diff__Run *describe_run(const Pod *pod, const Podprof__Verdict *verdict,
                                        Arena *arena)
{
    Podprof__Diff__Run *run = MESSAGE_NEW(arena, podprof__diff__run);
    run->traces = pod->traces.count;
    run->steps = verdict->steps;
    run->step_time_ms = verdict->step_time_ms;
    run->noise_ms = step_noise_ms(pod);
    run->device_type = pod->device_type;
    run->verdict = verdict->summary;
    run->n_verdict = verdict->n_summary;
    VEC_EACH(absence, &pod->inputs->absent)
        MESSAGE_APPEND(arena, run, missing, absence->name);
    return run;
}

/* Warns of what makes the run's step time doubtful. Returns whether every host is in it. */
static bool check_run(Podprof__Diff *diff, const Pod *pod, const Podprof__Diff__Run *run,
                      char label, Arena *arena)
{
    const PodTrace *example = NULL;
    size_t stepless = 0;
    VEC_EACH(trace, &pod->traces) {
        if (trace->first_core < trace->end_core && !trace->profile->n_steps && !stepless++)
            example = trace;
    }
    if (!(run->step_time_ms > 0))
        WARN("%c has no steps, so times are for the whole window", label);
    else if (stepless)
        WARN("%c has no steps in %zu trace%s, such as %s", label, stepless, plural(stepless),
             example->name);
    else if (run->steps < FEW_STEPS)
        WARN("%c has only %u step%s; capture for longer", label, run->steps, plural(run->steps));
    if (run->n_missing)
        WARN("%c lacks %zu trace%s, such as %s", label, run->n_missing, plural(run->n_missing),
             run->missing[0]);
    return !stepless && !run->n_missing;
}

/* Host names may differ, as schedulers choose them. Their number should not. */
static bool check_alike(Podprof__Diff *diff, Arena *arena)
{
    const Podprof__Diff__Run *a = diff->a, *b = diff->b;
    if (!g_str_equal(a->device_type, b->device_type))
        WARN("A ran on %s and B on %s", a->device_type, b->device_type);
    if (a->traces != b->traces)
        WARN("A has %u trace%s and B has %u", a->traces, plural(a->traces), b->traces);
    return a->traces == b->traces;
}

static void apply_gate(Podprof__Diff *diff, double fail_over, bool complete, Arena *arena)
{
    diff->fail_over = fail_over;
    if (!diff->per_step) {
        diff->gate = PODPROF__DIFF__GATE__NO_STEPS;
        return;
    }
    if (diff->step_time_change > fail_over)
        diff->gate = PODPROF__DIFF__GATE__REGRESSION;
    else
        diff->gate = complete ? PODPROF__DIFF__GATE__PASSED : PODPROF__DIFF__GATE__INCOMPLETE;
    double noise =
        STANDARD_ERRORS * hypot(diff->a->noise_ms, diff->b->noise_ms) / diff->a->step_time_ms;
    if (fabs(diff->step_time_change - fail_over) < noise)
        WARN("the change is within noise (±%.1f%%) of the limit; capture more steps", 100 * noise);
}

Podprof__Diff *diff_runs(const Pod *const pods[RUN_COUNT], const double *fail_over, Arena *arena)
{
    Podprof__Diff *diff = MESSAGE_NEW(arena, podprof__diff);
    const Podprof__Verdict *a = verdict_reach(pods[RUN_A], DEFAULT_MIN_EFFECT, arena).message;
    const Podprof__Verdict *b = verdict_reach(pods[RUN_B], DEFAULT_MIN_EFFECT, arena).message;
    diff->format = DIFF_FORMAT;
    diff->a = describe_run(pods[RUN_A], a, arena);
    diff->b = describe_run(pods[RUN_B], b, arena);
    diff->per_step = a->step_time_ms > 0 && b->step_time_ms > 0;
    if (diff->per_step)
        diff->step_time_change = b->step_time_ms / a->step_time_ms - 1;

    bool complete = check_run(diff, pods[RUN_A], diff->a, 'A', arena);
    complete &= check_run(diff, pods[RUN_B], diff->b, 'B', arena);
    complete &= check_alike(diff, arena);
    if (diff->per_step && a->steps_inferred != b->steps_inferred)
        WARN("only %c marks its steps; the other's are inferred, and may not be the same unit of "
             "work",
             a->steps_inferred ? 'B' : 'A');
    if (fail_over)
        apply_gate(diff, *fail_over, complete, arena);
    diff_list_budget(diff, (const Podprof__Verdict *[]){a, b}, arena);
    diff_list_changes(diff, pods, arena);
    return diff;
}
