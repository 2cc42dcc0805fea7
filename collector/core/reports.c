#include "collector/core/reports.h"

#include "collector/core/intake.h"
#include "collector/core/record.h"

/* How long after the window's end a Start is still worth repeating. */
#define START_GRACE (2 * SECOND)
/* Workers time out exports and summaries themselves; this is for one that fails to. */
#define SUMMARY_ALLOWANCE (900 * SECOND)

bool report_is_final(const TraceReport *report)
{
    return report->stage == STAGE(SPOOLED) || report->stage == STAGE(FAILED);
}

bool reports_say_recording(const RunTrace *trace)
{
    return trace->record->status == TRACE_STATUS(PENDING) && trace->stage <= STAGE(EXPORTING);
}

static void take_offer(RunTrace *trace, const TraceReport *report)
{
    Run *run = trace->run;
    TraceRecord *record = trace->record;
    if (trace->offer)
        return;
    if (*record->checksum && !g_str_equal(record->checksum, report->raw->checksum)) {
        record_give_up(trace, "the host now offers another trace than the one that it recorded");
        return;
    }
    TraceReport *offer = trace->offer = control_copy(run->arena, report);
    /* The record keeps the facts that came with the summary, since the results were made with them.
     */
    if (record->status == TRACE_STATUS(SUMMARIZED))
        return;
    record->checksum = offer->raw->checksum;
    record->size_bytes = offer->raw->size_bytes;
    record->origin_ns = offer->origin_ns;
    record->clock_offset_ns = offer->clock_offset_ns;
    record->clock_bound_ns = offer->clock_bound_ns;
    record->load = offer->load;
    record->lines = offer->lines;
    record->n_lines = offer->n_lines;
    run_changed(run);
}

static const char *why_gone(const RunTrace *trace)
{
    if (!*trace->record->checksum)
        return "the worker has no such trace: it was restarted during the capture, or the order "
               "to start did not reach it";
    return trace->run->manifest->raw
               ? "the raw trace is no longer on the host: the worker's spool was emptied"
               : "the raw trace is no longer on the host: a full spool discards traces that nobody "
                 "asked for, oldest first; fetch sooner, or raise the worker's --spool-limit";
}

static void follow_report(RunTrace *trace, const TraceReport *report, int64_t now)
{
    Run *run = trace->run;
    /* A host that is back before the run has ended is worth waiting for again. */
    if (trace->host_was_lost && run->manifest->state == RUN_STATE(CAPTURING))
        trace->stalled = false;
    trace->host_was_lost = false;
    trace->acknowledged = true;
    trace->peer = trace->host->peer.id;
    trace->stage = MAX(trace->stage, MIN(report->stage, STAGE(SPOOLED)));
    if (!run->ending_early || trace->stage != STAGE(RECORDING))
        trace->next_question = now + run->env->config.host_timeout / 2;
    if (trace->transfer.state == TRANSFER_COMMITTING)
        return;
    if (report->stage == STAGE(SPOOLED)) {
        take_offer(trace, report);
    } else if (report->stage == STAGE(FAILED)) {
        trace->record->target_condition = report->target_condition;
        record_give_up(trace, report->cause);
    } else if (report->stage == STAGE(GONE)) {
        record_give_up(trace, why_gone(trace));
    }
    intake_advance(trace, now);
}

/* A trace is given up when a second worker of the same name, with another spool, says that it has
 * none. The worker that recorded it may still come back with it. */
static void await_again(RunTrace *trace)
{
    if (!trace->record->awaited && !*trace->record->checksum && !trace->run->cancelled) {
        trace->record->awaited = true;
        run_changed(trace->run);
    }
}

void reports_take(RunTrace *trace, const TraceReport *report)
{
    if (report->stage == STAGE(SPOOLED))
        await_again(trace);
    if (trace->record->awaited) {
        follow_report(trace, report, env_now(trace->run->env));
    } else if (report_is_final(report)) {
        trace->receipt_due = true;
        if (run_is_saved(trace->run))
            run_send_receipt(trace);
    }
}

static void ask(RunTrace *trace, int64_t now)
{
    Run *run = trace->run;
    CollectorEnv *env = run->env;
    Podprof__Stop stop = PODPROF__STOP__INIT;
    stop.capture_id = trace->id.capture_id;
    if (run->ending_early && trace->stage == STAGE(RECORDING))
        host_send(trace->host, ENVELOPE(STOP, stop, &stop));
    if (run->start && !trace->acknowledged && !run->ending_early &&
        now < MIN(run->window_ends, run->started_at + env->config.host_timeout) + START_GRACE)
        host_send(trace->host, ENVELOPE(START, start, run->start));
    else
        host_send(trace->host, ENVELOPE(INQUIRY, inquiry, &trace->id));
    trace->next_question = now + REPEAT_INTERVAL + run->manifest->n_traces * MILLISECOND;
}

static void name_lost_host(RunTrace *trace)
{
    g_autofree char *cause =
        g_strconcat(host_absence(trace->host),
                    trace->record->status == TRACE_STATUS(SUMMARIZED)
                        ? "; the raw trace follows from its spool when it is back"
                        : "; if it has the trace, that joins this run when it is back",
                    NULL);
    record_stall(trace, cause);
    trace->host_was_lost = true;
}

void reports_advance(RunTrace *trace, int64_t now)
{
    Run *run = trace->run;
    if (!trace->record->awaited || trace->transfer.state == TRANSFER_COMMITTING)
        return;
    if (host_is_lost(trace->host)) {
        if (!trace->stalled || trace->transfer.state != TRANSFER_NONE)
            name_lost_host(trace);
        return;
    }
    if (trace->peer != trace->host->peer.id) {
        /* What was under way on the old connection is gone. */
        trace->peer = trace->host->peer.id;
        trace->next_question = 0;
        credit_take_back(trace->run->credit, &trace->transfer);
    }
    if (!trace->offer && !trace->stalled &&
        now > run->window_ends + run->manifest->export_timeout_ms * MILLISECOND + SUMMARY_ALLOWANCE)
        record_stall(trace, "the worker answers, but has produced no trace; see its log");
    if (now >= trace->next_question)
        ask(trace, now);
    intake_advance(trace, now);
}
