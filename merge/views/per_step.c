#include "merge/views/per_step.h"

#include <math.h>

enum { WINDOW_EDGES = 2, PS_IN_US = 1000000 };

static uint32_t count_devices(const Pod *pod, const PodTrace *trace)
{
    uint32_t count = 0;
    for (uint32_t core = trace->first_core; core < trace->end_core; core++)
        count += !pod->cores.at[core].data->is_sparse_core;
    return count;
}

/* Whether `calls` on each device are what `per_step` calls in every step would leave. */
static bool is_regular(const Divisor *divisor, double calls, double per_step)
{
    return calls >= per_step * divisor->whole_steps &&
           calls <= per_step * (divisor->whole_steps + WINDOW_EDGES);
}

/* Most ops run once a step, so their counts tell how much of the broken steps is in the window. */
static void count_broken_steps(const Pod *pod, const OpTable *table, Divisor *divisors)
{
    g_autofree uint32_t *witnesses = g_new0(uint32_t, pod->traces.count);
    VEC_EACH(op, &table->ops) {
        SHARES_EACH(share, &op->shares) {
            Divisor *divisor = &divisors[share->trace];
            if (!divisor->devices || !divisor->whole_steps)
                continue;
            double calls = (double)share->occurrences / divisor->devices;
            if (is_regular(divisor, calls, 1))
                divisor->steps += (calls - divisor->steps) / ++witnesses[share->trace];
        }
    }
}

Divisor *divisors_of_table(const Pod *pod, const OpTable *table, bool by_step, Arena *arena)
{
    Divisor *divisors = arena_array(arena, Divisor, pod->traces.count);
    for (size_t i = 0; i < pod->traces.count; i++) {
        const PodTrace *trace = &pod->traces.at[i];
        uint32_t steps = by_step ? trace->profile->n_steps : 0;
        if (steps || !by_step)
            divisors[i] = (Divisor){table == &pod->host_ops ? 1 : count_devices(pod, trace), steps,
                                    MAX(steps, 1)};
    }
    count_broken_steps(pod, table, divisors);
    return divisors;
}

double share_per_step_ps(const Share *share, const Divisor *divisors)
{
    const Divisor *divisor = &divisors[share->trace];
    if (!divisor->devices)
        return 0;
    double calls = (double)share->occurrences / divisor->devices;
    double per_step = round(calls / divisor->steps);
    /* An op's place in the step decides whether the edges hold it, so its own count is better. */
    if (divisor->whole_steps && per_step > 0 && is_regular(divisor, calls, per_step))
        return per_step * share->self_time_ps / share->occurrences;
    return share->self_time_ps / divisor->steps / divisor->devices;
}

uint64_t activity_total_ps(const Podprof__Activities *activities, size_t activity)
{
    uint64_t total_us = 0;
    for (size_t i = activity; i < activities->n_self_us; i += activities->n_names)
        total_us += activities->self_us[i];
    return total_us * PS_IN_US;
}
