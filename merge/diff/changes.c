#include "merge/diff/changes.h"

#include <math.h>

#include "common/text.h"
#include "merge/verdict/budget.h"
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
} ChangeList;

typedef void Source(ChangeList *list, const Pod *pod, int run);

static uint32_t intern(ChangeList *list, const char *text)
{
    return names_intern(&list->names, list->arena, text, strlen(text));
}

static void enter(ChangeList *list, int run, char *module, char *name, double time_ps)
{
    if (!time_ps)
        return;
    uint32_t position =
        index_add(&list->positions, intern(list, module), intern(list, name), list->n_changes);
    if (position == list->n_changes)
        MESSAGE_ADD(list->arena, list, changes, podprof__diff__change);
    Change *change = list->changes[position];
    change->module = module;
    change->name = name;
    *(run == RUN_A ? &change->a_ms : &change->b_ms) += time_ps / PS_PER_MS;
    change->change_ms = change->b_ms - change->a_ms;
}

static void enter_breakdown(ChangeList *list, const Pod *pod, int run)
{
    Breakdown sum = {0};
    VEC_EACH(step, &pod->steps) {
        VEC_EACH(cell, &step->cells) {
            if (!pod->cores.at[cell->core].data->is_sparse_core)
                breakdown_add(&sum, cell->data);
        }
    }
    for (Column column = 0; list->per_step && sum.steps && column < COLUMN_COUNT; column++)
        enter(list, run, "", column_name(column), (double)sum.column_ps[column] / sum.steps);
}

typedef struct {
    const Divisor *divisors;
    size_t hosts; /* that have a part in the table */
} Averaging;

static Averaging averaging_of(const ChangeList *list, const Pod *pod, const OpTable *table)
{
    Averaging averaging = {divisors_of_table(pod, table, list->per_step, list->arena)};
    for (size_t i = 0; i < pod->traces.count; i++)
        averaging.hosts += averaging.divisors[i].devices > 0;
    return averaging;
}

static double mean_ps(const Shares *shares, Averaging averaging)
{
    double total = 0;
    SHARES_EACH(share, shares)
        total += share_per_step_ps(share, averaging.divisors);
    return total / MAX(averaging.hosts, 1);
}

static void enter_ops(ChangeList *list, const Pod *pod, int run, const OpTable *table)
{
    Averaging averaging = averaging_of(list, pod, table);
    VEC_EACH(op, &table->ops) {
        const Xprof__OpMetrics *metrics = op->metrics;
        char *module = op->program ? op->program->name : "";
        if (!g_str_equal(metrics->category, "IDLE"))
            enter(list, run, module, metrics->name, mean_ps(&op->shares, averaging));
    }
}

static void enter_device_ops(ChangeList *list, const Pod *pod, int run)
{
    enter_ops(list, pod, run, &pod->device_ops);
}

static void enter_host_ops(ChangeList *list, const Pod *pod, int run)
{
    enter_ops(list, pod, run, &pod->host_ops);
}

static void enter_kernels(ChangeList *list, const Pod *pod, int run)
{
    Averaging averaging = averaging_of(list, pod, &pod->device_ops);
    VEC_EACH(kernel, &pod->kernels)
        enter(list, run, "", kernel->report->name, mean_ps(&kernel->shares, averaging));
}

static void enter_annotations(ChangeList *list, const Pod *pod, int run)
{
    size_t hosts = averaging_of(list, pod, &pod->host_ops).hosts;
    VEC_EACH(trace, &pod->traces) {
        const Podprof__Activities *activities = trace->profile->host_activities;
        if (!list->per_step || !trace->profile->n_steps || !activities)
            continue;
        for (size_t i = 0; i < activities->n_names; i++) {
            if (activities->kinds[i] == PODPROF__ACTIVITIES__KIND__ANNOTATION)
                enter(list, run, "", activities->names[i],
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

static Change **finish_list(ChangeList *list, size_t *count)
{
    SORT(list->changes, list->n_changes, largest_first);
    names_clear(&list->names);
    index_clear(&list->positions);
    *count = list->n_changes;
    return list->changes;
}

static Change **list_changes(const Podprof__Diff *diff, const Pod *const pods[RUN_COUNT],
                             Source *source, size_t *count, Arena *arena)
{
    ChangeList list = {arena, diff->per_step};
    for (int run = 0; run < RUN_COUNT; run++)
        source(&list, pods[run], run);
    return finish_list(&list, count);
}

void diff_list_budget(Podprof__Diff *diff, const Podprof__Verdict *const verdicts[RUN_COUNT],
                      Arena *arena)
{
    ChangeList list = {arena, diff->per_step};
    for (int run = 0; diff->per_step && run < RUN_COUNT; run++) {
        for (BudgetPart part = 0; part < PART_COUNT; part++)
            enter(&list, run, "", (char *)budget_part_name(part),
                  budget_message_share(verdicts[run]->budget, part) * verdicts[run]->step_time_ms *
                      PS_PER_MS);
    }
    diff->budget = finish_list(&list, &diff->n_budget);
}

void diff_list_changes(Podprof__Diff *diff, const Pod *const pods[RUN_COUNT], Arena *arena)
{
    diff->breakdown = list_changes(diff, pods, enter_breakdown, &diff->n_breakdown, arena);
    diff->device_ops = list_changes(diff, pods, enter_device_ops, &diff->n_device_ops, arena);
    diff->kernels = list_changes(diff, pods, enter_kernels, &diff->n_kernels, arena);
    diff->annotations = list_changes(diff, pods, enter_annotations, &diff->n_annotations, arena);
    diff->host_ops = list_changes(diff, pods, enter_host_ops, &diff->n_host_ops, arena);
}
