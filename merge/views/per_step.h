/* Op and kernel tables cover a trace's whole window, broken steps at its edges included. This turns
 * their totals into time per step, which can be compared between hosts and between runs. */
#pragma once

#include "merge/pod/pod.h"

/* What one trace's totals are spread over. */
typedef struct {
    uint32_t devices;     /* 1 for host ops; 0 if the trace has no part in the table */
    uint32_t whole_steps; /* 0 if time is to be given for the whole window */
    double steps;         /* with the broken ones */
} Divisor;

/* One for each trace, in `arena`, for pod->host_ops, or for pod->device_ops and the kernels. With
 * `by_step`, a trace without steps has no part. */
Divisor *divisors_of_table(const Pod *pod, const OpTable *table, bool by_step, Arena *arena);

/* The self time of one of a trace's activities, summed over its whole steps. */
uint64_t activity_total_ps(const Podprof__Activities *activities, size_t activity);

/* Where one of the activities comes from. Each is empty if the summary does not say. */
static inline char *activity_scope(const Podprof__Activities *activities, size_t activity)
{
    return activities->n_scopes ? activities->scopes[activity] : "";
}

static inline char *activity_where(const Podprof__Activities *activities, size_t activity)
{
    return activities->n_wheres ? activities->wheres[activity] : "";
}

/* Self time per step and device. 0 if the trace has no part. */
double share_per_step_ps(const Share *share, const Divisor *divisors);
