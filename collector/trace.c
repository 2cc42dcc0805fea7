/* One trace, from the order to record it until it is stored or named as missing. */
#include "collector/state.h"

/* How long after the window's end a Start is still worth repeating. */
#define START_GRACE (2 * SECOND)
/* Workers time out exports and summaries themselves; this is for one that fails to. */
#define SUMMARY_ALLOWANCE (900 * SECOND)
#define LATE_START (100 * MILLISECOND)

Trace *trace_find(const Run *run, const Host *host, const TraceId *id)
{
    Trace wanted = {.host = (Host *)host, .id.label = id->label};
    return run ? g_hash_table_lookup(run->by_target, &wanted) : NULL;
}

bool trace_is_recording(const Trace *trace)
{
    return trace->record->status == TRACE_STATUS(PENDING) && trace->stage <= STAGE(EXPORTING);
}

static void set_cause(Trace *trace, const char *cause)
{
    if (g_str_equal(trace->record->cause, cause))
        return;
    trace->record->cause = cause_new(trace->run->arena, cause);
    run_changed(trace->run);
    /* The results name what is missing, and why. */
    if (trace->record->status == TRACE_STATUS(MISSING))
        run_needs_merge(trace->run);
}

void trace_stall(Trace *trace, const char *cause)
{
    Run *run = trace->run;
    TraceRecord *record = trace->record;
    intake_abandon(trace);
    if (record->status == TRACE_STATUS(PENDING)) {
        record->status = TRACE_STATUS(MISSING);
        run->collector->counters.traces_missing++;
        run_needs_merge(run);
    }
    if (!trace->stalled && !run->cancelled)
        collector_log(run->collector, "run %s: %s: %s", run->manifest->run, record->name, cause);
    trace->stalled = true;
    set_cause(trace, cause);
}

static void settle(Trace *trace)
{
    trace->record->awaited = false;
    trace->receipt_due = true;
    run_changed(trace->run);
}

void trace_give_up(Trace *trace, const char *cause)
{
    trace_stall(trace, cause);
    settle(trace);
}

static void send_receipt(Collector *collector, Host *host, const TraceId *id,
                         Podprof__Receipt__Action action)
{
    Podprof__Receipt receipt = PODPROF__RECEIPT__INIT;
    receipt.id = (TraceId *)id;
    receipt.action = action;
    host_send(collector, host, ENVELOPE(RECEIPT, receipt, &receipt));
}

void trace_send_receipt(Trace *trace)
{
    bool release = trace->record->status == TRACE_STATUS(STORED) || trace->run->cancelled;
    trace->receipt_due = false;
    if (!trace->record->awaited)
        send_receipt(trace->run->collector, trace->host, &trace->id,
                     release ? RECEIPT_ACTION(RELEASE) : RECEIPT_ACTION(KEEP));
}

/* What there is to say about a trace that has arrived. */
static char *remark(const Trace *trace)
{
    const TraceRecord *record = trace->record;
    double late = (double)(record->origin_ns - record->clock_offset_ns) -
                  (double)trace->run->manifest->start_ns;
    if (*trace->offer->cause || late < LATE_START + record->clock_bound_ns)
        return g_strdup(trace->offer->cause);
    return g_strdup_printf("it began %.1f s late: the host or its link is overloaded",
                           late / SECOND);
}

void trace_arrived(Trace *trace, Part part)
{
    Run *run = trace->run;
    TraceRecord *record = trace->record;
    bool first = record->status != TRACE_STATUS(SUMMARIZED);
    record->status = part == PART(RAW) ? TRACE_STATUS(STORED) : TRACE_STATUS(SUMMARIZED);
    trace->stalled = false;
    g_autofree char *cause = remark(trace);
    set_cause(trace, cause);
    if (part == PART(RAW) || !record->raw_wanted)
        settle(trace);
    run->collector->counters.traces_stored += part == PART(RAW);
    run->manifest->hook_due = run->collector->config.has_hook && !run_is_sample(trace->id.run);
    run->changed_since_hook = true;
    run_changed(run);
    if (first || run->manifest->merge == RUN_STATE(FAILED))
        run_needs_merge(run);
}

static void take_offer(Trace *trace, const TraceReport *report)
{
    Run *run = trace->run;
    TraceRecord *record = trace->record;
    if (trace->offer)
        return;
    if (*record->checksum && !g_str_equal(record->checksum, report->raw->checksum)) {
        trace_give_up(trace, "the host now offers another trace than the one that it recorded");
        return;
    }
    TraceReport *offer = trace->offer = control_copy(run->arena, report);
    /* Once there is a summary, these are what the results were made with. */
    if (record->status == TRACE_STATUS(SUMMARIZED))
        return;
    record->checksum = offer->raw->checksum;
    record->size_bytes = offer->raw->size_bytes;
    record->origin_ns = offer->origin_ns;
    record->clock_offset_ns = offer->clock_offset_ns;
    record->clock_bound_ns = offer->clock_bound_ns;
    record->load = offer->load;
    run_changed(run);
}

static const char *why_gone(const Trace *trace)
{
    if (!*trace->record->checksum)
        return "the worker has no such trace: it was restarted during the capture, or the order "
               "to start did not reach it";
    return trace->run->manifest->raw
               ? "the raw trace is no longer on the host: the worker's spool was emptied"
               : "the raw trace is no longer on the host: a full spool discards traces that nobody "
                 "asked for, oldest first; fetch sooner, or raise the worker's --spool-limit";
}

static void follow_report(Trace *trace, const TraceReport *report, int64_t now)
{
    Run *run = trace->run;
    /* A host that is back before the run has ended is worth waiting for again. */
    if (trace->host_was_lost && run->manifest->state == RUN_STATE(CAPTURING))
        trace->stalled = false;
    trace->host_was_lost = false;
    trace->acknowledged = true;
    trace->peer = trace->host->peer;
    trace->stage = MAX(trace->stage, MIN(report->stage, STAGE(SPOOLED)));
    if (!run->ending_early || trace->stage != STAGE(RECORDING))
        trace->next_question = now + run->collector->config.host_timeout / 2;
    if (trace->transfer.state == TRANSFER_COMMITTING)
        return;
    if (report->stage == STAGE(SPOOLED))
        take_offer(trace, report);
    else if (report->stage == STAGE(FAILED))
        trace_give_up(trace, report->cause);
    else if (report->stage == STAGE(GONE))
        trace_give_up(trace, why_gone(trace));
    intake_tend(trace, now);
}

/* A stand-in with the same name may have denied a trace that the first worker now brings. */
static void reconsider(Trace *trace)
{
    if (!trace->record->awaited && !*trace->record->checksum && !trace->run->cancelled) {
        trace->record->awaited = true;
        run_changed(trace->run);
    }
}

void trace_take_report(Collector *collector, Host *host, const TraceReport *report)
{
    const TraceId *id = report->id;
    bool final = report->stage == STAGE(SPOOLED) || report->stage == STAGE(FAILED);
    g_autoptr(GError) error = NULL;
    if (!run_find_capture(collector, id->capture_id) && final &&
        collector->io.run_exists(collector->context, id->run) &&
        !run_open(collector, id->run, &error))
        return; /* it may be readable later, so the worker must hold on */
    Trace *trace = trace_find(run_find_capture(collector, id->capture_id), host, id);
    if (trace && report->stage == STAGE(SPOOLED))
        reconsider(trace);
    if (!trace) {
        if (final)
            send_receipt(collector, host, id, RECEIPT_ACTION(UNKNOWN));
    } else if (trace->record->awaited) {
        follow_report(trace, report, collector_now(collector));
    } else if (final) {
        trace->receipt_due = true;
        if (!trace->run->unsaved)
            trace_send_receipt(trace);
    }
}

static void ask(Trace *trace, int64_t now)
{
    Run *run = trace->run;
    Collector *collector = run->collector;
    Podprof__Stop stop = PODPROF__STOP__INIT;
    stop.capture_id = trace->id.capture_id;
    if (run->ending_early && trace->stage == STAGE(RECORDING))
        host_send(collector, trace->host, ENVELOPE(STOP, stop, &stop));
    if (run->start && !trace->acknowledged && !run->ending_early &&
        now < MIN(run->window_ends, run->started_at + collector->config.host_timeout) + START_GRACE)
        host_send(collector, trace->host, ENVELOPE(START, start, run->start));
    else
        host_send(collector, trace->host, ENVELOPE(INQUIRY, inquiry, &trace->id));
    trace->next_question = now + REPEAT_INTERVAL + run->manifest->n_traces * MILLISECOND;
}

static void name_lost_host(Trace *trace)
{
    g_autofree char *cause =
        g_strconcat(host_absence(trace->host),
                    trace->record->status == TRACE_STATUS(SUMMARIZED)
                        ? "; the raw trace follows from its spool when it is back"
                        : "; if it has the trace, that joins this run when it is back",
                    NULL);
    trace_stall(trace, cause);
    trace->host_was_lost = true;
}

void trace_advance(Trace *trace, int64_t now)
{
    Run *run = trace->run;
    Collector *collector = run->collector;
    if (!trace->record->awaited || trace->transfer.state == TRANSFER_COMMITTING)
        return;
    if (host_is_lost(collector, trace->host)) {
        if (!trace->stalled || trace->transfer.state != TRANSFER_NONE)
            name_lost_host(trace);
        return;
    }
    if (trace->peer != trace->host->peer) {
        /* What was under way on the old connection is gone. */
        trace->peer = trace->host->peer;
        trace->next_question = 0;
        intake_rewind(trace);
    }
    if (!trace->offer && !trace->stalled &&
        now > run->window_ends + run->manifest->export_timeout_ms * MILLISECOND + SUMMARY_ALLOWANCE)
        trace_stall(trace, "the worker answers, but has produced no trace; see its log");
    if (now >= trace->next_question)
        ask(trace, now);
    intake_tend(trace, now);
}
