/* The host's ops. Self time is an op's duration less that of the ops directly inside it. */
#include "merge/summary/device/device_kind.h"
#include "merge/trace/steps/runs.h"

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
    const RunChange *run; /* of the line's last instruction */
} HostOps;

static Wire event_text(const Summarizer *summarizer, const Event *event, const char *stat)
{
    return stat_find(event_stats(summarizer->trace, summarizer->host, event), stat).text;
}

static Xprof__OpMetrics *instruction_row(HostOps *ops, const Line *line, const Event *event)
{
    const Summarizer *summarizer = ops->summarizer;
    ops->run = line_run_at(line, ops->run, event - summarizer->trace->events);
    uint64_t program_id = ops->run->program_id;
    Xprof__OpMetrics **row = &ops->row_of_type[event->type];
    if (!*row || (*row)->hlo_module_id != program_id) {
        *row = op_rows_find(&ops->rows, program_id, event_name(summarizer->trace, event));
        (*row)->category = "XLA";
        if (!(*row)->occurrences)
            (*row)->program =
                text_from_wire(summarizer->arena, event_text(summarizer, event, "hlo_module"));
    }
    return *row;
}

/* TensorFlow may run an eager op without an event of the op's own. Its dispatch stands for it. */
static Xprof__OpMetrics *eager_row(HostOps *ops, const Event *event)
{
    Wire type = event_text(ops->summarizer, event, "eager_op");
    if (wire_done(&type))
        return NULL;
    g_autofree char *name = g_utf8_make_valid((const char *)type.at, wire_size(type));
    Xprof__OpMetrics *row = op_rows_find(&ops->rows, 0, name);
    if (!row->category[0])
        row->category = row->name;
    return row;
}

/* NULL if the event is no op of the framework's. */
static Xprof__OpMetrics *framework_row(HostOps *ops, const Event *event)
{
    const TypeInfo *info = event_info(ops->summarizer->grouping, event);
    if (info->op_kind == OP_NONE)
        return info->meaning == MEANING_EAGER_EXECUTE && (event->flags & EVENT_EAGER)
                   ? eager_row(ops, event)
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
    ops->open.count = 0;
    ops->run = NULL;
    LINE_EACH(event, ops->summarizer->trace, line) {
        Xprof__OpMetrics *row = framework_row(ops, event);
        bool is_instruction = !row && ops->counts_instructions && (event->flags & EVENT_HLO_OP);
        if (is_instruction)
            row = instruction_row(ops, line, event);
        if (!row)
            continue;
        /* Instructions overlap, and a loop's body moves between threads, so no stack holds them. */
        int64_t own_ps =
            is_instruction ? event_self_ps(ops->summarizer->trace, event) : event->duration_ps;
        while (ops->open.count && VEC_LAST(&ops->open).end_ps < event_end_ps(event))
            ops->open.count--;
        if (ops->open.count)
            VEC_LAST(&ops->open).row->self_time_ps -= own_ps;
        else
            busy_ps += own_ps;
        if (!is_instruction)
            VEC_PUSH(&ops->open, (OpenOp){row, event_end_ps(event)});
        op_count(row, event->duration_ps);
        row->self_time_ps += own_ps;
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
