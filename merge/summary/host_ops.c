/* The host's ops. Self time is an op's duration less that of the ops directly inside it. */
#include "merge/summary/device/device_kind.h"

typedef struct {
    Xprof__OpMetrics *row;
    int64_t end_ps;
} OpenOp;

typedef struct {
    Summarizer *summarizer;
    OpRows rows;
    Xprof__OpMetrics **row_of_type;
    /* Under TensorFlow, XLA's instructions are the inside of an op that is counted already. */
    bool counts_instructions;
    VEC(OpenOp) open;
    size_t program; /* how far the line's list of programs has been followed */
} HostOps;

static Xprof__OpMetrics *instruction_row(HostOps *ops, const Line *line, const Event *event)
{
    const Summarizer *summarizer = ops->summarizer;
    while (ops->program + 1 < line->programs.count &&
           line->programs.at[ops->program + 1].event <= event - summarizer->trace->events)
        ops->program++;
    uint64_t program_id = line->programs.at[ops->program].id;
    Xprof__OpMetrics **row = &ops->row_of_type[event->type];
    if (!*row || (*row)->hlo_module_id != program_id) {
        *row = op_rows_find(&ops->rows, program_id, event_name(summarizer->trace, event));
        (*row)->category = "XLA";
    }
    return *row;
}

/* NULL if the event is no op. */
static Xprof__OpMetrics *row_of(HostOps *ops, const Line *line, const Event *event)
{
    if (event_info(ops->summarizer->grouping, event)->op_kind == OP_NONE)
        return ops->counts_instructions && (event->flags & EVENT_HLO_OP)
                   ? instruction_row(ops, line, event)
                   : NULL;
    Xprof__OpMetrics **row = &ops->row_of_type[event->type];
    if (!*row) {
        const OpName *op = &ops->summarizer->grouping->ops[event->type];
        *row = op_rows_find(&ops->rows, 0, op->name);
        if (!(*row)->category[0])
            (*row)->category = op->type;
    }
    return *row;
}

static void count_enqueue(Xprof__OpMetricsDb *table, const Event *previous, const Event *event)
{
    table->total_host_infeed_enq_duration_ps += previous->duration_ps;
    table->total_host_infeed_enq_start_timestamp_ps_diff += event->start_ps - previous->start_ps;
}

static void count_line(HostOps *ops, const Line *line)
{
    const Event *first = NULL, *last_enqueue = NULL;
    int64_t end_ps = INT64_MIN, busy_ps = 0;
    ops->open.count = ops->program = 0;
    LINE_EACH(event, ops->summarizer->trace, line) {
        Xprof__OpMetrics *row = row_of(ops, line, event);
        if (!row)
            continue;
        while (ops->open.count && VEC_LAST(&ops->open).end_ps < event_end_ps(event))
            ops->open.count--;
        if (ops->open.count)
            VEC_LAST(&ops->open).row->self_time_ps -= event->duration_ps;
        else
            busy_ps += event->duration_ps;
        VEC_PUSH(&ops->open, (OpenOp){row, event_end_ps(event)});
        op_count(row, event->duration_ps);
        row->self_time_ps += event->duration_ps;
        row->is_eager |= (event->flags & EVENT_EAGER) != 0;
        first = first ?: event;
        end_ps = MAX(end_ps, event_end_ps(event));
        if (event_info(ops->summarizer->grouping, event)->meaning == MEANING_INFEED) {
            if (last_enqueue)
                count_enqueue(ops->rows.table, last_enqueue, event);
            last_enqueue = event;
        }
    }
    op_rows_add_time(&ops->rows, first ? end_ps - first->start_ps : 0, busy_ps);
}

static bool has_meaning(const Summarizer *summarizer, EventMeaning meaning)
{
    for (uint32_t i = summarizer->host->first_type; i < summarizer->host->end_type; i++) {
        if (summarizer->grouping->types[i].meaning == meaning)
            return true;
    }
    return false;
}

/* A JAX job may still take its input from TensorFlow. */
static bool runs_jax(const Summarizer *summarizer)
{
    return has_meaning(summarizer, MEANING_JIT_CALL) ||
           !(has_meaning(summarizer, MEANING_EAGER_EXECUTE) ||
             has_meaning(summarizer, MEANING_FUNCTION_RUN));
}

void summarize_host_ops(Summarizer *summarizer)
{
    g_autofree Xprof__OpMetrics **row_of_type =
        g_new0(Xprof__OpMetrics *, summarizer->trace->types.count);
    HostOps ops = {summarizer, op_rows_new(summarizer->arena), row_of_type,
                   summarizer->device->runs_on_host && runs_jax(summarizer)};
    VEC_EACH(line, &summarizer->host->lines) {
        if (!line_is_derived(line))
            count_line(&ops, line);
    }
    Xprof__OpMetricsDb *table = summarizer->summary->host_ops = ops.rows.table;
    for (size_t i = 0; i < table->n_metrics_db; i++) {
        Xprof__OpMetrics *op = table->metrics_db[i];
        /* Children that overlap one another can outlast their parent. */
        op->self_time_ps = MAX((int64_t)op->self_time_ps, 0);
        op->num_cores = 1;
        if (g_str_equal(op->category, "XLA"))
            programs_describe_op(summarizer->programs, summarizer->arena, op, 0);
    }
    op_rows_clear(&ops.rows);
    VEC_FREE(&ops.open);
}
