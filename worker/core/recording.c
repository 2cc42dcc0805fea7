/* A capture on one host: prepare, record, measure the clock again, summarize. */
#include "worker/core/state.h"

/* How long a host waits for Start after Prepare. Any later, its clock measurement is too old. */
#define START_TIMEOUT (120 * SECOND)

enum { MAX_SUMMARIES_RUNNING = 2, MIN_ROOM_BYTES = 4096 };

bool recording_is_active(const Worker *worker)
{
    EACH_ITEM(item, worker) {
        if (item->report->stage <= STAGE(EXPORTING))
            return true;
    }
    return false;
}

static bool holds_capture(const Worker *worker, int64_t id)
{
    EACH_ITEM(item, worker) {
        if (item->report->id->capture_id == id)
            return true;
    }
    return false;
}

static void send_refusal(Worker *worker, int64_t capture_id, const char *why)
{
    TargetStatus *targets[MAX_TARGETS];
    Podprof__Ready ready = PODPROF__READY__INIT;
    ready.capture_id = capture_id;
    ready.refusal = (char *)why;
    ready.targets = targets;
    ready.n_targets = probes_list_statuses(worker, targets);
    worker_send(worker, ENVELOPE(READY, ready, &ready));
}

static const char *reason_to_refuse(Worker *worker)
{
    if (worker->draining)
        return "the worker is shutting down";
    if (recording_is_active(worker))
        return "the worker is still busy with another capture; try again when that has ended";
    /* The last capture is the best guess at the size of the next. */
    bool fits = outbox_make_room(worker, MAX(worker->last_capture_bytes, MIN_ROOM_BYTES));
    size_t owed = worker_traces_owed(worker);
    TargetStatus *statuses[MAX_TARGETS];
    if (owed && (!fits || owed + probes_list_statuses(worker, statuses) > MAX_REPORTS))
        return "the spool is full of traces that the collector has asked for; let their uploads "
               "finish, or raise --spool-limit";
    if (worker->io.free_bytes(worker->context) < MIN_ROOM_BYTES)
        return "the spool's disk is full; free some space, or give the worker another --spool";
    return NULL;
}

static void set_clock(TraceReport *report, ClockRange clock)
{
    report->clock_offset_ns = clock_range_offset(clock);
    report->clock_bound_ns = clock_range_bound(clock);
}

/* Without a measurement after the window, the traces keep the wider bound that they began with. */
static void close_capture(Worker *worker)
{
    Capture *capture = &worker->capture;
    bool measured = worker->measurement.answers > 0 && worker->clock.known;
    /* A capture that was stopped early may have been measured before its planned start. */
    ClockRange after = clock_range_at(worker->clock, MAX(worker->clock.at, capture->starts));
    EACH_ITEM(item, worker) {
        if (item->clock_pending && measured)
            set_clock(item->report, clock_range_between(capture->clock_before, after));
        item->clock_pending = false;
    }
    capture->phase = CAPTURE_OVER;
}

void recording_prepare(Worker *worker, const Podprof__Prepare *prepare)
{
    Capture *capture = &worker->capture;
    if (prepare->capture_id == capture->id) {
        if (capture->phase == CAPTURE_READY)
            worker_send(worker, ENVELOPE(READY, ready, capture->ready));
        return;
    }
    if (holds_capture(worker, prepare->capture_id))
        return;
    const char *refusal = reason_to_refuse(worker);
    if (refusal) {
        send_refusal(worker, prepare->capture_id, refusal);
        return;
    }
    close_capture(worker);
    arena_free(capture->arena);
    *capture = (Capture){
        .id = prepare->capture_id,
        .phase = CAPTURE_PREPARING,
        .arena = arena_new(),
        .ping_gap = prepare->ping_gap_us * MICROSECOND,
        .ends = worker_now(worker).steady + START_TIMEOUT,
    };
    worker->io.prepare(worker->context);
    probes_ask_all(worker);
    worker_measure_clock(worker, capture->ping_gap);
}

static void finish_preparing(Worker *worker)
{
    Capture *capture = &worker->capture;
    for (size_t i = 0; i < worker->config.target_count; i++) {
        if (worker->targets[i].probing)
            return;
    }
    if (worker->measurement.running)
        return;
    if (!worker->clock.known) {
        worker_measure_clock(worker, capture->ping_gap);
        return;
    }
    Podprof__Ready *ready = capture->ready = MESSAGE_NEW(capture->arena, podprof__ready);
    ClockRange clock = clock_range_at(worker->clock, worker_now(worker).steady);
    ready->capture_id = capture->id;
    ready->clock_offset_ns = clock_range_offset(clock);
    ready->clock_bound_ns = clock_range_bound(clock);
    capture->targets = arena_array(capture->arena, size_t, MAX_TARGETS);
    for (size_t i = 0; i < worker->config.target_count; i++) {
        for (size_t j = 0; j < worker->targets[i].count; j++) {
            capture->targets[ready->n_targets] = i;
            MESSAGE_APPEND(capture->arena, ready, targets,
                           control_copy(capture->arena, worker->targets[i].statuses[j]));
        }
    }
    capture->clock_before = worker->clock;
    capture->phase = CAPTURE_READY;
    worker_send(worker, ENVELOPE(READY, ready, ready));
}

static void open_window(Worker *worker, const Podprof__Start *start)
{
    Capture *capture = &worker->capture;
    Instant now = worker_now(worker);
    char *options[MAX_OPTIONS + 1] = {0};
    for (size_t i = 0; i < start->n_options; i++)
        options[i] = start->options[i];
    TargetRequest request = {
        .start_ns = start->start_ns + clock_range_offset(capture->clock_before),
        .duration_ms = start->duration_ms,
        .options = (const char *const *)options,
        .export_timeout_ms = start->export_timeout_ms,
    };
    request.start_ns = CLAMP(request.start_ns, now.wall, now.wall + START_TIMEOUT);
    capture->starts = now.steady + (request.start_ns - now.wall);
    capture->ends = capture->starts + start->duration_ms * MILLISECOND;
    capture->phase = CAPTURE_OPEN;
    worker->last_capture_bytes = 0;

    for (size_t i = 0; i < capture->ready->n_targets; i++) {
        const TargetStatus *status = capture->ready->targets[i];
        if (status->condition != TARGET_CONDITION(OK))
            continue;
        TraceId id = PODPROF__TRACE_ID__INIT;
        TraceReport report = PODPROF__TRACE_REPORT__INIT;
        SpoolEntry entry = PODPROF__SPOOL_ENTRY__INIT;
        id.capture_id = start->capture_id;
        id.run = start->run;
        id.label = status->label;
        request.member = status->is_member ? status->label : NULL;
        report.id = &id;
        set_clock(&report, clock_range_at(capture->clock_before, capture->ends));
        entry.format = SPOOL_FORMAT;
        entry.report = &report;
        entry.wanted = true;
        outbox_add(worker, &entry)->clock_pending = true;
        worker->io.record(worker->context, capture->targets[i], &id, &request);
    }
}

void recording_start(Worker *worker, const Podprof__Start *start)
{
    Capture *capture = &worker->capture;
    if (start->capture_id == capture->id && capture->phase == CAPTURE_READY && !worker->draining)
        open_window(worker, start);
    EACH_ITEM(item, worker) {
        if (item->report->id->capture_id == start->capture_id)
            outbox_report(worker, item);
    }
}

void recording_stop(Worker *worker, const Podprof__Stop *stop)
{
    Capture *capture = &worker->capture;
    if (stop->capture_id == capture->id) {
        if (capture->phase == CAPTURE_OPEN || stop->discard)
            worker->io.end_recordings(worker->context, stop->discard);
        if (capture->phase == CAPTURE_OPEN)
            capture->ends = 0;
        else if (capture->phase != CAPTURE_CLOSING)
            capture->phase = CAPTURE_OVER;
    }
    for (size_t i = worker->items->len; stop->discard && i-- > 0;) {
        Item *item = worker->items->pdata[i];
        if (item->report->id->capture_id == stop->capture_id)
            outbox_drop(worker, item);
    }
}

void worker_recorded(Worker *worker, const TraceId *id, SpoolFile raw, int64_t origin_ns,
                     const Podprof__HostLoad *load)
{
    Item *item = outbox_find(worker, id);
    if (item && raw.facts && raw.facts->size_bytes > MAX_TRACE_BYTES)
        raw = (SpoolFile){.cause = "the trace is over the limit of 1 TiB; use a shorter window"};
    if (!item || !raw.facts)
        worker->io.remove(worker->context, id);
    if (!item)
        return;
    TraceReport *report = item->report;
    if (raw.facts) {
        report->stage = STAGE(SUMMARIZING);
        report->raw = control_copy(item->arena, raw.facts);
        report->origin_ns = origin_ns;
        report->load = load ? control_copy(item->arena, load) : NULL;
        for (size_t i = 0; i < raw.lines.count; i++)
            MESSAGE_APPEND(item->arena, report, lines, control_copy(item->arena, raw.lines.at[i]));
        worker->last_capture_bytes += raw.facts->size_bytes;
        outbox_save(worker, item);
    } else {
        report->stage = STAGE(FAILED);
        report->target_condition = raw.target_condition;
        report->cause = cause_new(item->arena, raw.cause);
        worker_log(worker, "no trace for run %s: %s", id->run, raw.cause);
    }
    outbox_report(worker, item);
    outbox_make_room(worker, 0);
}

void worker_summarized(Worker *worker, const TraceId *id, SpoolFile summary)
{
    Item *item = outbox_find(worker, id);
    worker->summaries_running--;
    if (!item) {
        worker->io.remove(worker->context, id);
        return;
    }
    item->summary = SUMMARY_DONE;
    if (summary.facts) {
        item->report->summary = control_copy(item->arena, summary.facts);
    } else {
        item->report->cause = cause_new(item->arena, summary.cause);
        worker_log(worker, "no summary for run %s: %s", id->run, summary.cause);
    }
}

static void advance_item(Worker *worker, Item *item)
{
    TraceReport *report = item->report;
    if (report->stage == STAGE(RECORDING) && worker->capture.phase != CAPTURE_OPEN) {
        report->stage = STAGE(EXPORTING);
        outbox_report(worker, item);
    }
    if (report->stage != STAGE(SUMMARIZING))
        return;
    if (item->summary == SUMMARY_OWED && worker->summaries_running < MAX_SUMMARIES_RUNNING) {
        item->summary = SUMMARY_RUNNING;
        worker->summaries_running++;
        worker->io.summarize(worker->context, report->id);
    }
    if (item->summary == SUMMARY_DONE && !item->clock_pending) {
        report->stage = STAGE(SPOOLED);
        outbox_save(worker, item);
        outbox_report(worker, item);
    }
}

int64_t recording_advance(Worker *worker)
{
    Capture *capture = &worker->capture;
    bool expired = worker_now(worker).steady >= capture->ends;
    if (capture->phase == CAPTURE_OPEN && (expired || !recording_is_active(worker))) {
        capture->phase = CAPTURE_CLOSING;
        worker_measure_clock(worker, capture->ping_gap);
    } else if (capture->phase == CAPTURE_CLOSING) {
        if (!worker->measurement.running)
            close_capture(worker);
    } else if (expired) {
        capture->phase = CAPTURE_OVER;
    } else if (capture->phase == CAPTURE_PREPARING) {
        finish_preparing(worker);
    }
    EACH_ITEM(item, worker)
        advance_item(worker, item);
    bool timed = capture->phase != CAPTURE_OVER && capture->phase != CAPTURE_CLOSING;
    return timed ? capture->ends : NEVER;
}
