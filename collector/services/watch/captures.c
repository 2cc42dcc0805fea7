#include "collector/services/watch/captures.h"

#include "collector/services/watch/status.h"
#include "collector/services/watch/words.h"

#define AUTOMATIC_INTERVAL (600 * SECOND)
#define RETRY_INTERVAL (5 * SECOND)
#define MOST_KEPT_BYTES (INT64_C(10) << 30)

enum {
    MOST_KEPT_RUNS = 5,
    TIMED_TRIES = 3,
    STEPS_TO_KNOW_PACE = 4,
    WAIT_FOR_HOSTS_MS = 5000,
    EXPORT_TIMEOUT_MS = 10 * 60 * 1000,
    CAUSES_SHOWN = 8,
};

static bool may_crash(const WatchedJob *job)
{
    bool any = false;
    EACH_HOST(host, &job->hosts) {
        EACH_RANK(rank, host)
            any |= rank->capture_may_crash;
    }
    return any;
}

static void begin(WatchedJob *job, double step_ms, CaptureDone *done)
{
    Podprof__CaptureRequest capture = PODPROF__CAPTURE_REQUEST__INIT;
    capture.job = job->name;
    capture.wait_ms = WAIT_FOR_HOSTS_MS;
    capture.duration_ms =
        job->settings.duration_ms
            ?: (int64_t)MIN(watch_window_ms(step_ms, job->settings.steps), MAX_DURATION_MS);
    capture.export_timeout_ms = EXPORT_TIMEOUT_MS;
    capture.raw = true;
    Podprof__Request request = PODPROF__REQUEST__INIT;
    request.kind_case = REQUEST(CAPTURE);
    request.capture = &capture;
    job->captures.done = done;
    job->captures.request_id = service_link_request(job->link, &request);
}

bool captures_take_reply(WatchedJob *job, const Podprof__Reply *reply, Instant now)
{
    if (reply->id != job->captures.request_id)
        return false;
    if (reply->kind_case == REPLY(PROGRESS))
        return true;
    job->captures.request_id = 0;
    bool has_result = reply->kind_case == REPLY(RESULT);
    job->captures.done(job, has_result ? reply->result : NULL,
                       has_result ? NULL : reply->failure->reason, now);
    return true;
}

static void announce_result(WatchedJob *job, const Podprof__RunResult *result)
{
    const Manifest *manifest = result->manifest;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "the capture of job %s is %s\n", job->name,
                    run_state_name(manifest->state));
    if (*result->answer)
        g_string_append_printf(text, "\n%s\n", result->answer);
    size_t causes = 0;
    for (size_t i = 0; i < manifest->n_traces; i++) {
        const TraceRecord *record = manifest->traces[i];
        if (*record->cause && causes++ < CAUSES_SHOWN)
            g_string_append_printf(text, "%s: %s\n", record->name, record->cause);
    }
    if (causes > CAUSES_SHOWN)
        g_string_append_printf(text, "The manifest names %zu more.\n", causes - CAUSES_SHOWN);
    if (*manifest->cause)
        g_string_append_printf(text, "%s\n", manifest->cause);
    if (manifest->state != RUN_STATE(FAILED))
        g_string_append_printf(text, "The report: %s/podprof/report.html\n", result->directory);
    journal_announce(&job->journal, text->str);
}

static void on_timed_capture(WatchedJob *job, const Podprof__RunResult *result, const char *problem,
                             Instant now)
{
    if (result) {
        announce_result(job, result);
    } else if (job->captures.timed_tries < TIMED_TRIES && job->hosts.first &&
               host_has_running_rank(job->hosts.first)) {
        job->captures.next_timed_try = now.steady + RETRY_INTERVAL;
    } else {
        g_autofree char *text =
            g_strconcat("warning: --capture-after gave no capture: ", problem, NULL);
        journal_announce(&job->journal, text);
    }
}

static void note_first_step(WatchedJob *job)
{
    job->captures.first_step_at = job->hosts.stepped_at;
    if (!job->settings.capture_after_ms || job->captures.timed_one_began)
        return;
    g_autoptr(Arena) arena = arena_new();
    journal_announce(
        &job->journal,
        arena_printf(arena,
                     "job %s has begun to step; in %s it is captured, and the verdict follows here",
                     job->name, words_for_time(arena, (double)job->settings.capture_after_ms)));
}

void captures_advance_timed(WatchedJob *job, Instant now)
{
    CaptureState *state = &job->captures;
    const WatchedHost *first = job->hosts.first;
    if (!state->first_step_at && job->hosts.stepped_at)
        note_first_step(job);
    if (!job->settings.has_timed_capture || state->request_id || !state->first_step_at || !first ||
        !first->digest->n_ranks)
        return;
    const RankState *rank = first->digest->ranks[0];
    bool is_due =
        state->timed_one_began
            ? state->next_timed_try && now.steady >= state->next_timed_try
            : now.steady >= state->first_step_at + job->settings.capture_after_ms * MILLISECOND &&
                  !rank->end &&
                  (job->settings.duration_ms ||
                   (rank->steps >= STEPS_TO_KNOW_PACE && rank->recent));
    if (!is_due)
        return;
    if (!state->timed_one_began && may_crash(job))
        journal_announce(&job->journal,
                         "capturing, as --capture-after asks; TensorFlow before 2.22 "
                         "sometimes crashes in its own profiler as a window ends");
    state->timed_one_began = true;
    state->timed_tries++;
    state->next_timed_try = 0;
    begin(job, status_step_ms(job), on_timed_capture);
}

const char *captures_begin_automatic(WatchedJob *job, CaptureDone *done, Instant now)
{
    if (may_crash(job))
        return "TensorFlow before 2.22 can crash in one";
    if (job->captures.request_id)
        return "another was going on";
    if (now.steady < job->captures.next_automatic)
        return "there is at most one in ten minutes";
    job->captures.next_automatic = now.steady + AUTOMATIC_INTERVAL;
    begin(job, status_step_ms(job), done);
    return NULL;
}

void captures_limit_disk(WatchedJob *job)
{
    const Podprof__IncidentList *list = job->journal.incidents;
    int64_t runs = 0, bytes = 0;
    for (size_t i = list->n_incidents; i-- > 0;) {
        Incident *incident = list->incidents[i];
        if (!*incident->run || !name_check("run", incident->run, MAX_NAME_BYTES, NULL))
            continue;
        bytes += incident->run_bytes;
        if (++runs == 1 || (runs <= MOST_KEPT_RUNS && bytes <= MOST_KEPT_BYTES))
            continue;
        Podprof__Removal removal = PODPROF__REMOVAL__INIT;
        removal.run = incident->run;
        Podprof__Request request = PODPROF__REQUEST__INIT;
        request.kind_case = REQUEST(REMOVE);
        request.remove = &removal;
        service_link_request(job->link, &request);
        incident->run = "";
        incident->run_bytes = 0;
        job->journal.incidents_changed = true;
    }
}
