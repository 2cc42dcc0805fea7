#include "merge/diff/changes.h"

#include <math.h>

#include "common/text.h"
#include "merge/views/breakdown.h"
#include "merge/views/per_step.h"
#include "proto/message.h"

typedef Podprof__Diff__Change Change;

/* Rows are matched by module name and name: program ids and launch shapes differ between runs. */
typedef struct {
    Arena *arena;
    bool per_step;
    Change **changes;
    size_t n_changes;
    Names names;
    Index positions;
} Ledger;

typedef void Source(Ledger *ledger, const Pod *pod, int run);

static uint32_t intern(Ledger *ledger, const char *text)
{
    return names_intern(&ledger->names, ledger->arena, text, strlen(text));
}

static void enter(Ledger *ledger, int run, char *module, char *name, double time_ps)
{
    if (!time_ps)
        return;
    uint32_t position = index_add(&ledger->positions, intern(ledger, module), intern(ledger, name),
                                  ledger->n_changes);
    if (position == ledger->n_changes)
        MESSAGE_ADD(ledger->arena, ledger, changes, podprof__diff__change);
    Change *change = ledger->changes[position];
    change->module = module;
    change->name = name;
    *(run == RUN_A ? &change->a_ms : &change->b_ms) += time_ps / PS_PER_MS;
    change->change_ms = change->b_ms - change->a_ms;
}

static void enter_breakdown(Ledger *ledger, const Pod *pod, int run)
{
    Breakdown sum = {0};
    VEC_EACH(step, &pod->steps) {
        VEC_EACH(cell, &step->cells) {
            if (!pod->cores.at[cell->core].data->is_sparse_core)
                breakdown_add(&sum, cell->data);
        }
    }
    for (Column column = 0; ledger->per_step && sum.steps && column < COLUMN_COUNT; column++)
        enter(ledger, run, "", column_name(column), (double)sum.column_ps[column] / sum.steps);
}

typedef struct {
    const Divisor *divisors;
    size_t hosts; /* that have a part in the table */
} Averaging;

static Averaging averaging_of(const Ledger *ledger, const Pod *pod, const OpTable *table)
{
    Averaging averaging = {divisors_of_table(pod, table, ledger->per_step, ledger->arena)};
    for (size_t i = 0; i < pod->traces.count; i++)
        averaging.hosts += averaging.divisors[i].devices > 0;
    return averaging;
}

static double mean_ps(const Shares *shares, Averaging averaging)
{
    double total = 0;
    VEC_EACH(share, shares)
        total += share_per_step_ps(share, averaging.divisors);
    return total / MAX(averaging.hosts, 1);
}

static void enter_ops(Ledger *ledger, const Pod *pod, int run, const OpTable *table)
{
    Averaging averaging = averaging_of(ledger, pod, table);
    VEC_EACH(op, &table->ops) {
        const Xprof__OpMetrics *metrics = op->metrics;
        char *module = op->program ? op->program->name : "";
        if (!g_str_equal(metrics->category, "IDLE"))
            enter(ledger, run, module, metrics->name, mean_ps(&op->shares, averaging));
    }
}

static void enter_device_ops(Ledger *ledger, const Pod *pod, int run)
{
    enter_ops(ledger, pod, run, &pod->device_ops);
}

static void enter_host_ops(Ledger *ledger, const Pod *pod, int run)
{
    enter_ops(ledger, pod, run, &pod->host_ops);
}

static void enter_kernels(Ledger *ledger, const Pod *pod, int run)
{
    Averaging averaging = averaging_of(ledger, pod, &pod->device_ops);
    VEC_EACH(kernel, &pod->kernels)
        enter(ledger, run, "", kernel->report->name, mean_ps(&kernel->shares, averaging));
}

static void enter_annotations(Ledger *ledger, const Pod *pod, int run)
{
    size_t hosts = averaging_of(ledger, pod, &pod->host_ops).hosts;
    VEC_EACH(trace, &pod->traces) {
        const Podprof__Activities *activities = trace->profile->host_activities;
        if (!ledger->per_step || !trace->profile->n_steps || !activities)
            continue;
        for (size_t i = 0; i < activities->n_names; i++) {
            if (activities->kinds[i] == PODPROF__ACTIVITIES__KIND__ANNOTATION)
                enter(ledger, run, "", activities->names[i],
                      (double)activity_total_ps(activities, i) / trace->profile->n_steps / hosts);
        }
    }
}

static int largest_first(const void *left, const void *right)
{
    const Change *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(fabs(b->change_ms), fabs(a->change_ms))
               ?: text_compare_natural(a->name, b->name)
               ?: strcmp(a->module, b->module);
}

static Change **list_changes(const Podprof__Diff *diff, const Pod *const pods[RUN_COUNT],
                             Source *source, size_t *count, Arena *arena)
{
    Ledger ledger = {arena, diff->per_step};
    for (int run = 0; run < RUN_COUNT; run++)
        source(&ledger, pods[run], run);
    SORT(ledger.changes, ledger.n_changes, largest_first);
    names_clear(&ledger.names);
    index_clear(&ledger.positions);
    *count = ledger.n_changes;
    return ledger.changes;
}

void diff_list_changes(Podprof__Diff *diff, const Pod *const pods[RUN_COUNT], Arena *arena)
{
    diff->breakdown = list_changes(diff, pods, enter_breakdown, &diff->n_breakdown, arena);
    diff->device_ops = list_changes(diff, pods, enter_device_ops, &diff->n_device_ops, arena);
    diff->kernels = list_changes(diff, pods, enter_kernels, &diff->n_kernels, arena);
    diff->annotations = list_changes(diff, pods, enter_annotations, &diff->n_annotations, arena);
    diff->host_ops = list_changes(diff, pods, enter_host_ops, &diff->n_host_ops, arena);
}
