/* Tables in which every row has a time on every host. */
#include "merge/report/sections.h"
#include "merge/views/framework_ops.h"
#include "merge/views/per_step.h"

enum { OP_TABLE_CELLS = 140000, NAMED_TABLE_CELLS = 30000, MIN_ROWS = 10, MAX_ROWS = 500 };

typedef struct {
    char *name, *detail;
    const Xprof__KernelReport *kernel; /* if set, the detail is made from it */
    const PodOp *op;                   /* likewise */
    const Shares *shares;
    uint64_t most_ps, total_ps;
    size_t position;
} Candidate;

typedef VEC(Candidate) Candidates;

static void propose(Candidates *candidates, Candidate candidate)
{
    SHARES_EACH(share, candidate.shares) {
        candidate.most_ps = MAX(candidate.most_ps, share->self_time_ps);
        candidate.total_ps += share->self_time_ps;
    }
    candidate.position = candidates->count;
    if (candidate.total_ps)
        VEC_PUSH(candidates, candidate);
}

/* By the slowest host and not by the sum, in which one host of a thousand would vanish. */
static int heaviest_first(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    return COMPARE(b->most_ps, a->most_ps) ?: COMPARE(a->position, b->position);
}

static void append_shape(GString *text, const char *label, const uint32_t *sizes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!i)
            g_string_append_printf(text, "%s%s ", text->len ? " · " : "", label);
        g_string_append_printf(text, "%s%u", i ? "×" : "", sizes[i]);
    }
}

static char *describe_kernel(const Xprof__KernelReport *kernel, Arena *arena)
{
    g_autoptr(GString) text = g_string_new(kernel->op_name);
    append_shape(text, "grid", kernel->grid_dim, kernel->n_grid_dim);
    append_shape(text, "block", kernel->block_dim, kernel->n_block_dim);
    return arena_strdup(arena, text->str);
}

static char *describe_op(const PodOp *op, Arena *arena)
{
    const char *parts[] = {op_scope(op, arena), op->metrics->category, op->metrics->program};
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_string_append_printf(text, "%s%s", text->len && *parts[i] ? " · " : "", parts[i]);
    return arena_strdup(arena, text->str);
}

static void fill_row(Podprof__Report__Row *row, const Candidate *candidate, const Pod *pod,
                     const Divisor *divisors, Arena *arena)
{
    row->name = report_shorten(candidate->name, arena);
    row->detail = report_shorten(candidate->kernel ? describe_kernel(candidate->kernel, arena)
                                 : candidate->op   ? describe_op(candidate->op, arena)
                                                   : candidate->detail,
                                 arena);
    float *times = report_matrix(&row->times, pod->traces.count, arena);
    for (size_t trace = 0; trace < pod->traces.count; trace++) {
        if (divisors[trace].devices)
            times[trace] = 0;
    }
    SHARES_EACH(share, candidate->shares) {
        row->calls += share->occurrences;
        times[share->trace] += share_per_step_ps(share, divisors) / PS_PER_MS;
    }
}

/* Frees the candidates. */
static Podprof__Report__Table *make_table(Candidates *candidates, size_t cells, const Pod *pod,
                                          const Divisor *divisors, Arena *arena)
{
    Podprof__Report__Table *table = MESSAGE_NEW(arena, podprof__report__table);
    size_t rows = CLAMP(cells / pod->traces.count, MIN_ROWS, MAX_ROWS);
    double total_ps = 0, left_out_ps = 0;
    VEC_SORT(candidates, heaviest_first);
    VEC_EACH(candidate, candidates) {
        total_ps += candidate->total_ps;
        if (table->n_rows < rows) {
            fill_row(MESSAGE_ADD(arena, table, rows, podprof__report__row), candidate, pod,
                     divisors, arena);
        } else {
            table->left_out++;
            left_out_ps += candidate->total_ps;
        }
    }
    table->left_out_share = table->left_out ? left_out_ps / total_ps : 0;
    VEC_FREE(candidates);
    return table;
}

Podprof__Report__Table *report_op_table(const Pod *pod, const OpTable *table, Arena *arena)
{
    Candidates candidates = {0};
    VEC_EACH(op, &table->ops) {
        if (!g_str_equal(op->metrics->category, "IDLE"))
            propose(&candidates, (Candidate){op->metrics->name, .op = op, .shares = &op->shares});
    }
    return make_table(&candidates, OP_TABLE_CELLS, pod,
                      divisors_of_table(pod, table, pod->steps.count, arena), arena);
}

Podprof__Report__Table *report_kernel_table(const Pod *pod, Arena *arena)
{
    Candidates candidates = {0};
    VEC_EACH(kernel, &pod->kernels)
        propose(&candidates, (Candidate){kernel->report->name, .kernel = kernel->report,
                                         .shares = &kernel->shares});
    return make_table(&candidates, OP_TABLE_CELLS, pod,
                      divisors_of_table(pod, &pod->device_ops, pod->steps.count, arena), arena);
}

/* Rows that the pod keeps trace by trace, gathered by name. */
typedef struct {
    char *name, *detail;
    Shares shares;
} NamedRow;

typedef struct {
    VEC(NamedRow) rows;
    Names keys;
} Gathering;

static void gather(Gathering *gathering, char *name, char *detail, Share share, Arena *arena)
{
    const char *key = *detail ? detail : name;
    uint32_t row = names_intern(&gathering->keys, arena, key, strlen(key));
    if (row == gathering->rows.count)
        VEC_PUSH(&gathering->rows, (NamedRow){name, detail});
    shares_add(&gathering->rows.at[row].shares, share);
}

/* Frees the gathering. */
static Podprof__Report__Table *make_named_table(Gathering *gathering, const Pod *pod,
                                                const Divisor *divisors, Arena *arena)
{
    Candidates candidates = {0};
    VEC_EACH(row, &gathering->rows)
        propose(&candidates, (Candidate){row->name, row->detail, .shares = &row->shares});
    Podprof__Report__Table *table =
        make_table(&candidates, NAMED_TABLE_CELLS, pod, divisors, arena);
    VEC_EACH(row, &gathering->rows)
        shares_clear(&row->shares);
    VEC_FREE(&gathering->rows);
    names_clear(&gathering->keys);
    return table;
}

Podprof__Report__Table *report_annotation_table(const Pod *pod, Arena *arena)
{
    Gathering gathering = {0};
    /* These times were taken inside whole steps. */
    Divisor *divisors = arena_array(arena, Divisor, pod->traces.count);
    for (uint32_t trace = 0; trace < pod->traces.count; trace++) {
        const Podprof__Profile *profile = pod->traces.at[trace].profile;
        const Podprof__Activities *activities = profile->host_activities;
        if (!profile->n_steps || !activities)
            continue;
        divisors[trace] = (Divisor){1, profile->n_steps, profile->n_steps};
        for (size_t i = 0; i < activities->n_names; i++) {
            if (activities->kinds[i] != PODPROF__ACTIVITIES__KIND__ANNOTATION)
                continue;
            Share share = {trace, .self_time_ps = activity_total_ps(activities, i)};
            gather(&gathering, activities->names[i], "", share, arena);
        }
    }
    return make_named_table(&gathering, pod, divisors, arena);
}

Podprof__Report__Table *report_stage_table(const Pod *pod, Arena *arena)
{
    Gathering gathering = {0};
    for (uint32_t trace = 0; trace < pod->traces.count; trace++) {
        const Podprof__Profile *profile = pod->traces.at[trace].profile;
        for (size_t i = 0; i < profile->n_stages; i++) {
            const Podprof__Stage *stage = profile->stages[i];
            gather(&gathering, stage->name, stage->long_name,
                   (Share){trace, .self_time_ps = stage->blocking_ps}, arena);
        }
    }
    return make_named_table(&gathering, pod,
                            divisors_of_table(pod, &pod->host_ops, pod->steps.count, arena), arena);
}
