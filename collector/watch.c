/* The operators' side of a run: their wishes, its progress and its result. */
#include "collector/state.h"
#include "common/host_list.h"

static Podprof__Progress__Phase phase_of(const Trace *trace)
{
    if (trace->record->status != TRACE_STATUS(PENDING))
        return PHASE(UPLOADING);
    if (trace->stage == STAGE(RECORDING))
        return PHASE(RECORDING);
    return trace->stage == STAGE(EXPORTING) ? PHASE(EXPORTING) : PHASE(SUMMARIZING);
}

/* The run is in the phase of its slowest trace. */
static Podprof__Progress measure(const Run *run)
{
    Podprof__Progress progress = PODPROF__PROGRESS__INIT;
    progress.run = run->manifest->run;
    progress.phase = PHASE(UPLOADING);
    EACH_TRACE(trace, run)
        progress.phase = MIN(progress.phase, phase_of(trace));
    EACH_TRACE(trace, run) {
        const TraceRecord *record = trace->record;
        bool stored = record->status == TRACE_STATUS(STORED);
        if (trace->stalled || (progress.phase == PHASE(UPLOADING) && !record->raw_wanted))
            continue;
        progress.total++;
        if (phase_of(trace) > progress.phase || !record->awaited)
            progress.done++;
        else if (!*progress.waiting_for)
            progress.waiting_for = record->name;
        progress.bytes_total += record->size_bytes;
        progress.bytes_done += stored                              ? record->size_bytes
                               : trace->transfer.part == PART(RAW) ? trace->transfer.written
                                                                   : 0;
    }
    if (progress.phase == PHASE(UPLOADING) && run->manifest->merge == RUN_STATE(CAPTURING))
        progress.phase = PHASE(MERGING);
    return progress;
}

static void send_progress(Run *run, bool with_answer)
{
    Podprof__Progress progress = measure(run);
    if (with_answer && run->answer)
        progress.answer = run->answer;
    VEC_EACH(watcher, &run->watchers) {
        if (!watcher->told)
            collector_send_progress(run->collector, watcher, &progress);
    }
    run->next_progress = collector_now(run->collector) + PROGRESS_INTERVAL;
}

void watch_announce_answer(Run *run)
{
    send_progress(run, true);
}

static void send_result(Run *run, Watcher *watcher)
{
    Collector *collector = run->collector;
    g_autofree char *directory =
        collector->io.run_directory(collector->context, run->manifest->run);
    Podprof__RunResult result = PODPROF__RUN_RESULT__INIT;
    result.directory = directory;
    result.manifest = run->manifest;
    result.answer = run->answer ?: "";
    result.verdict_json = run->verdict_json ?: "";
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    reply.kind_case = REPLY(RESULT);
    reply.result = &result;
    collector_reply(collector, watcher->peer, watcher->request_id, &reply);
    watcher->told = true;
}

void watch_advance(Run *run)
{
    if (run->manifest->state != RUN_STATE(CAPTURING)) {
        VEC_EACH(watcher, &run->watchers) {
            if (!watcher->told)
                send_result(run, watcher);
        }
    } else if (run->collector->ticked_at >= run->next_progress) {
        send_progress(run, false);
    }
}

/* A repeated request means that its result has not arrived. Says whether this one is new. */
static bool add_watcher(Run *run, Watcher watcher)
{
    collector_hurry(run->collector);
    VEC_EACH(known, &run->watchers) {
        if (known->request_id == watcher.request_id) {
            *known = watcher;
            return false;
        }
    }
    VEC_PUSH(&run->watchers, watcher);
    run->next_progress = 0;
    return true;
}

static void end_early(Run *run)
{
    int64_t now = collector_now(run->collector);
    if (run->ending_early || now >= run->window_ends)
        return;
    run->ending_early = true;
    run->manifest->duration_ms =
        MAX(0, run->manifest->duration_ms - (run->window_ends - now) / MILLISECOND);
    run->window_ends = now;
    run_changed(run);
    EACH_TRACE(trace, run) {
        trace->next_question = 0;
        trace->host->quiet_until = now + REPEAT_INTERVAL;
    }
}

/* Before the answer this discards the run. After it, it only leaves the raw traces where they are.
 */
static void cancel(Run *run)
{
    Podprof__Stop stop = PODPROF__STOP__INIT;
    stop.capture_id = run->manifest->capture_id;
    stop.discard = true;
    run->cancelled = !run->answer && run->manifest->merge == RUN_STATE(CAPTURING) &&
                     run->manifest->state == RUN_STATE(CAPTURING);
    EACH_TRACE(trace, run) {
        if (run->cancelled) {
            host_send(run->collector, trace->host, ENVELOPE(STOP, stop, &stop));
            trace->host->quiet_until = 0;
        }
        if (trace->record->awaited &&
            (run->cancelled || trace->record->status == TRACE_STATUS(SUMMARIZED)))
            trace_give_up(trace, "the upload was cancelled; `podprof fetch` gets the raw trace");
    }
    if (run->cancelled)
        collector_log(run->collector, "run %s: cancelled", run->manifest->run);
}

void watch_capture(Run *run, Watcher watcher, Podprof__CaptureRequest__Wish wish)
{
    if (wish == WISH(CANCEL) && !run->cancelled)
        cancel(run);
    else if (wish == WISH(END_EARLY))
        end_early(run);
    if (run->cancelled) {
        collector_reply_failure(run->collector, watcher.peer, watcher.request_id,
                                "cancelled; nothing was kept");
        return;
    }
    /* The answer's text does not outlive a collector. */
    if (add_watcher(run, watcher) && !run->answer && !run->merging)
        run_needs_merge(run);
}

/* The set of names in `list`, each of which must be a host or a trace of the run. */
static GHashTable *choose_traces(const Run *run, const char *list, GError **error)
{
    g_auto(GStrv) names = host_list_expand(list, MAX_HOSTS, error);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) chosen = g_hash_table_new(g_str_hash, g_str_equal);
    EACH_TRACE(trace, run) {
        g_hash_table_add(known, trace->record->host);
        g_hash_table_add(known, trace->record->name);
    }
    for (char **name = names; name && *name; name++) {
        char *own = g_hash_table_lookup(known, *name);
        if (!own) {
            fail(error, "the run %s has no host or trace named %s", run->manifest->run, *name);
            return NULL;
        }
        g_hash_table_add(chosen, own);
    }
    return names ? g_steal_pointer(&chosen) : NULL;
}

static void want_raw(Trace *trace)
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

void watch_fetch(Collector *collector, Watcher watcher, const Podprof__FetchRequest *fetch)
{
    g_autoptr(GError) error = NULL;
    Run *run = run_open(collector, fetch->run, &error);
    if (run && run->cancelled)
        fail(&error, "the run %s was cancelled", fetch->run);
    g_autoptr(GHashTable) chosen = run && !error ? choose_traces(run, fetch->hosts, &error) : NULL;
    if (!chosen) {
        collector_reply_failure(collector, watcher.peer, watcher.request_id, error->message);
        return;
    }
    if (!add_watcher(run, watcher))
        return;
    EACH_TRACE(trace, run) {
        if (!g_hash_table_size(chosen) || g_hash_table_contains(chosen, trace->record->host) ||
            g_hash_table_contains(chosen, trace->record->name))
            want_raw(trace);
    }
}
