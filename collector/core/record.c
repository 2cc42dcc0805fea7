#include "collector/core/record.h"

/* A start that is later than this, beyond the clock's bound, is worth a remark. */
#define LATE_START (100 * MILLISECOND)

static void set_cause(RunTrace *trace, const char *cause)
{
    if (g_str_equal(trace->record->cause, cause))
        return;
    trace->record->cause = cause_new(trace->run->arena, cause);
    run_changed(trace->run);
    /* The results name what is missing, and why. */
    if (trace->record->status == TRACE_STATUS(MISSING))
        run_needs_merge(trace->run);
}

void record_stall(RunTrace *trace, const char *cause)
{
    Run *run = trace->run;
    TraceRecord *record = trace->record;
    credit_abandon(trace->run->credit, &trace->transfer);
    if (record->status == TRACE_STATUS(PENDING)) {
        record->status = TRACE_STATUS(MISSING);
        run->env->counters.traces_missing++;
        run_needs_merge(run);
    }
    if (!trace->stalled && !run->cancelled)
        env_log(run->env, "run %s: %s: %s", run->manifest->run, record->name, cause);
    trace->stalled = true;
    set_cause(trace, cause);
}

static void stop_awaiting(RunTrace *trace)
{
    trace->record->awaited = false;
    trace->receipt_due = true;
    trace->receipt_with_save = false;
    run_changed(trace->run);
}

void record_give_up(RunTrace *trace, const char *cause)
{
    record_stall(trace, cause);
    stop_awaiting(trace);
}

/* What there is to say about a trace that has arrived. */
static char *remark(const RunTrace *trace)
{
    const TraceRecord *record = trace->record;
    double late = (double)(record->origin_ns - record->clock_offset_ns) -
                  (double)trace->run->manifest->start_ns;
    if (*trace->offer->cause || late < LATE_START + record->clock_bound_ns)
        return g_strdup(trace->offer->cause);
    return g_strdup_printf("it began %.1f s late: the host or its link is overloaded",
                           late / SECOND);
}

void record_arrived(RunTrace *trace, Part part)
{
    Run *run = trace->run;
    TraceRecord *record = trace->record;
    bool first = record->status != TRACE_STATUS(SUMMARIZED);
    record->status = part == PART(RAW) ? TRACE_STATUS(STORED) : TRACE_STATUS(SUMMARIZED);
    record->target_condition = TARGET_CONDITION(OK);
    trace->stalled = false;
    g_autofree char *cause = remark(trace);
    set_cause(trace, cause);
    if (part == PART(RAW) || !record->raw_wanted)
        stop_awaiting(trace);
    run->env->counters.traces_stored += part == PART(RAW);
    run->manifest->hook_due = run->env->config.has_hook && !run_is_sample(trace->id.run);
    run->changed_since_hook = true;
    run_changed(run);
    if (first || run->manifest->merge == RUN_STATE(FAILED))
        run_needs_merge(run);
}

void record_want_raw(RunTrace *trace)
{
    TraceRecord *record = trace->record;
    bool may_exist = record->awaited || *record->checksum;
    if (record->status == TRACE_STATUS(STORED) || !may_exist)
        return;
    record->raw_wanted = record->awaited = true;
    trace->stalled = false;
    trace->next_question = trace->retry_at = 0;
    trace->damaged_copies[PART(RAW)] = 0;
    run_changed(trace->run);
}
