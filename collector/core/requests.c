#include "collector/core/requests.h"

#include "collector/core/record.h"
#include "common/host_list.h"

void requests_clear(RunRequests *requests)
{
    VEC_FREE(&requests->list);
}

static Podprof__Progress__Phase phase_of(const RunTrace *trace)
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
    if (run->lead)
        progress.phase = PHASE(PREPARING);
    if (progress.phase == PHASE(UPLOADING) && run->manifest->merge == RUN_STATE(CAPTURING))
        progress.phase = PHASE(MERGING);
    return progress;
}

static void send_progress(RunRequests *requests, const char *answer)
{
    const Run *run = requests->run;
    Podprof__Progress progress = measure(run);
    progress.answer = (char *)answer;
    VEC_EACH(request, &requests->list) {
        if (!request->has_result)
            env_reply_progress(run->env, request->requester, &progress);
    }
    requests->said_preparing = run->lead;
    requests->next_progress = env_now(run->env) + PROGRESS_INTERVAL;
}

void requests_send_answer(RunRequests *requests)
{
    send_progress(requests, requests->finish->merged.answer);
}

static void send_result(const RunRequests *requests, RunRequest *request)
{
    const Run *run = requests->run;
    const MergeResult *merged = &requests->finish->merged;
    g_autofree char *directory = run->env->io.run_directory(run->env->context, run->manifest->run);
    Podprof__RunResult result = PODPROF__RUN_RESULT__INIT;
    result.directory = directory;
    result.manifest = run->manifest;
    result.answer = (char *)(merged->answer ?: "");
    /* An operator finds any other run's verdict on the disk. */
    if (run_is_sample(run->manifest->run) || request->requester.peer.id >= FIRST_SERVICE_PEER)
        result.verdict = (Podprof__Verdict *)merged->verdict;
    result.verdict_json = (char *)(merged->verdict_json ?: "");
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    reply.kind_case = REPLY(RESULT);
    reply.result = &result;
    env_reply(run->env, request->requester, &reply);
    request->has_result = true;
}

void requests_advance(RunRequests *requests, int64_t now)
{
    const Run *run = requests->run;
    /* An operator who has the result may read the manifest next. */
    if (run->manifest->state != RUN_STATE(CAPTURING) && (run_is_saved(run) || run->save_problem)) {
        VEC_EACH(request, &requests->list) {
            if (!request->has_result)
                send_result(requests, request);
        }
    } else if (now >= requests->next_progress || (requests->said_preparing && !run->lead)) {
        send_progress(requests, "");
    }
}

void requests_fail(RunRequests *requests, const char *why)
{
    VEC_EACH(request, &requests->list) {
        if (!request->has_result)
            env_reply_failure(requests->run->env, request->requester, why);
        request->has_result = true;
    }
}

/* Says whether the request is new. A repeat means that its result has not arrived, so that is sent
 * again. */
static bool add_request(RunRequests *requests, Requester requester)
{
    env_tick_soon(requests->run->env);
    VEC_EACH(known, &requests->list) {
        if (known->requester.request_id == requester.request_id) {
            *known = (RunRequest){requester};
            return false;
        }
    }
    VEC_PUSH(&requests->list, (RunRequest){requester});
    requests->next_progress = 0;
    return true;
}

static void end_early(Run *run)
{
    int64_t now = env_now(run->env);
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

/* Before the first merge this discards the run. After it, it only stops the uploads. */
static void cancel(Run *run, bool has_answer)
{
    Podprof__Stop stop = PODPROF__STOP__INIT;
    stop.capture_id = run->manifest->capture_id;
    stop.discard = true;
    run->cancelled = !has_answer && run->manifest->merge == RUN_STATE(CAPTURING) &&
                     run->manifest->state == RUN_STATE(CAPTURING);
    EACH_TRACE(trace, run) {
        if (run->cancelled) {
            host_send(trace->host, ENVELOPE(STOP, stop, &stop));
            trace->host->quiet_until = 0;
        }
        if (trace->record->awaited &&
            (run->cancelled || trace->record->status == TRACE_STATUS(SUMMARIZED)))
            record_give_up(trace, "the upload was cancelled; `podprof fetch` gets the raw trace");
    }
    if (run->cancelled)
        env_log(run->env, "run %s: cancelled", run->manifest->run);
}

void requests_take_capture(RunRequests *requests, Requester requester,
                           Podprof__CaptureRequest__Wish wish)
{
    Run *run = requests->run;
    bool has_answer = requests->finish->merged.answer;
    /* Before the start is ordered, an early end leaves nothing. */
    if ((wish == WISH(CANCEL) || (wish == WISH(END_EARLY) && run->lead)) && !run->cancelled)
        cancel(run, has_answer);
    else if (wish == WISH(END_EARLY))
        end_early(run);
    if (run->cancelled) {
        env_reply_failure(run->env, requester, "cancelled; nothing was kept");
        return;
    }
    /* The answer's text is not stored, so after a restart it takes another merge. */
    if (add_request(requests, requester) && !has_answer && !requests->finish->merging)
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

void requests_take_fetch(RunRequests *requests, Requester requester, const char *host_list)
{
    Run *run = requests->run;
    g_autoptr(GError) error = NULL;
    if (run->cancelled)
        fail(&error, "the run %s was cancelled", run->manifest->run);
    g_autoptr(GHashTable) chosen = error ? NULL : choose_traces(run, host_list, &error);
    if (!chosen) {
        env_reply_failure(run->env, requester, error->message);
        return;
    }
    if (!add_request(requests, requester))
        return;
    EACH_TRACE(trace, run) {
        if (!g_hash_table_size(chosen) || g_hash_table_contains(chosen, trace->record->host) ||
            g_hash_table_contains(chosen, trace->record->name))
            record_want_raw(trace);
    }
}
