/* A capture before it starts: waiting for its hosts, then having them prepare. */
#include "collector/state.h"
#include "common/host_list.h"

/* Workers find a collector that has just started within this time. */
#define RECONNECT_TIME (1500 * MILLISECOND)

/* The collector answers hosts one by one, so each of these grows with the pod. */
#define PREPARE_TIMEOUT (5 * SECOND)
#define PREPARE_TIMEOUT_PER_HOST (20 * MILLISECOND)
#define PING_GAP (2 * MILLISECOND)
#define PING_GAP_PER_HOST (100 * MICROSECOND)
#define START_LEAD (150 * MILLISECOND)
#define START_LEAD_PER_HOST MILLISECOND
#define MAX_START_LEAD (10 * SECOND)

enum { MAX_WAITING_CAPTURES = 256 };

void capture_free(void *data)
{
    Capture *capture = data;
    if (capture->candidates) {
        GHashTableIter candidates;
        Host *host;
        g_hash_table_iter_init(&candidates, capture->candidates);
        while (g_hash_table_iter_next(&candidates, (void **)&host, NULL))
            host->users--;
        g_hash_table_unref(capture->candidates);
    }
    g_strfreev(capture->named);
    arena_free(capture->arena);
}

static Capture *find_capture(const Collector *collector, int64_t id)
{
    for (size_t i = 0; i < collector->captures->len; i++) {
        Capture *capture = collector->captures->pdata[i];
        if (capture->watcher.request_id == id)
            return capture;
    }
    return NULL;
}

static bool name_hosts(Capture *capture, const char *list, GError **error)
{
    g_auto(GStrv) names = host_list_expand(list, MAX_HOSTS, error);
    for (char **name = names; name && *name; name++) {
        if (!name_check("host name", *name, MAX_NAME_BYTES, error))
            return false;
    }
    capture->named = g_steal_pointer(&names);
    return capture->named;
}

static bool add_capture(Collector *collector, Watcher watcher, const CaptureRequest *request,
                        GError **error)
{
    if (*request->started_run)
        return fail(error, "the collector no longer has the run %s", request->started_run);
    if (request->wish != WISH(GO_ON))
        return fail(error, "cancelled before the capture began");
    if (*request->run && collector->io.run_exists(collector->context, request->run))
        return fail(error, "the run %s exists, and is never overwritten; choose another --run",
                    request->run);
    if (collector->captures->len >= MAX_WAITING_CAPTURES)
        return fail(error, "%d captures are waiting already; try later", MAX_WAITING_CAPTURES);
    Arena *arena = arena_new();
    Capture *capture = arena_array(arena, Capture, 1);
    *capture = (Capture){
        .arena = arena,
        .watcher = watcher,
        .request = control_copy(arena, request),
        .progress = PODPROF__PROGRESS__INIT,
        .deadline = collector_now(collector) + request->wait_ms * MILLISECOND,
    };
    if (*request->hosts && !name_hosts(capture, request->hosts, error)) {
        capture_free(capture);
        return false;
    }
    g_ptr_array_add(collector->captures, capture);
    collector_hurry(collector);
    return true;
}

void capture_request(Collector *collector, Watcher watcher, const CaptureRequest *request)
{
    Capture *capture = find_capture(collector, watcher.request_id);
    if (capture && request->wish == WISH(GO_ON)) {
        capture->watcher = watcher;
        return;
    }
    if (capture)
        g_ptr_array_remove(collector->captures, capture);
    const char *name = *request->started_run ? request->started_run : request->run;
    if (*name)
        run_open(collector, name, NULL);
    Run *run = run_find_capture(collector, watcher.request_id);
    g_autoptr(GError) error = NULL;
    if (run)
        watch_capture(run, watcher, request->wish);
    else if (!add_capture(collector, watcher, request, &error))
        collector_reply_failure(collector, watcher.peer, watcher.request_id, error->message);
}

/* Settles on the job of the connected hosts, if none was named and they agree. */
static bool choose_job(Collector *collector, Capture *capture, GError **error)
{
    const char *job = NULL;
    GHashTableIter hosts;
    Host *host;
    g_hash_table_iter_init(&hosts, collector->hosts);
    while (g_hash_table_iter_next(&hosts, NULL, (void **)&host)) {
        if (!host_is_connected(collector, host))
            continue;
        if (job && !g_str_equal(job, host->job))
            return fail(error,
                        "there are several jobs, such as %s and %s; choose one with --job "
                        "(`podprof hosts` lists them)",
                        job, host->job);
        job = host->job;
    }
    capture->request->job = arena_strdup(capture->arena, job ?: "");
    return true;
}

/* The names of the hosts that the capture is for: those it names, or else all that were seen in
 * the job or are on its roster. */
static GHashTable *wanted_names(Collector *collector, Capture *capture)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter hosts;
    Host *host;
    g_hash_table_iter_init(&hosts, collector->hosts);
    while (!*capture->request->hosts && g_hash_table_iter_next(&hosts, NULL, (void **)&host)) {
        if (!host->status || !g_str_equal(host->job, capture->request->job))
            continue;
        g_hash_table_add(names, host->name);
        if (!capture->named && *host->roster && host_is_connected(collector, host))
            name_hosts(capture, host->roster, NULL);
    }
    for (char **name = capture->named; name && *name; name++)
        g_hash_table_add(names, *name);
    return names;
}

static bool targets_are_live(const Host *host)
{
    for (size_t i = 0; i < host->status->n_targets; i++) {
        if (!g_str_equal(host->status->targets[i]->state, "ok"))
            return false;
    }
    return true;
}

/* Whether enough hosts are there. Also has those with targets that are down look again. */
static bool count_hosts(Collector *collector, Capture *capture, GHashTable *names, int64_t now)
{
    Podprof__Progress *progress = &capture->progress;
    unsigned expect = capture->request->expect, connected = 0, live = 0, never_seen = 0;
    bool poll_due = now >= capture->next_orders;
    Podprof__Poll poll = PODPROF__POLL__INIT;
    poll.probe_targets = true;
    GHashTableIter iter;
    const char *name;
    g_hash_table_iter_init(&iter, names);
    while (g_hash_table_iter_next(&iter, (void **)&name, NULL)) {
        Host *host = registry_find(collector, capture->request->job, name);
        never_seen += !host || !host->status;
        if (!host || !host_is_connected(collector, host))
            continue;
        connected++;
        if (targets_are_live(host))
            live++;
        else if (expect && poll_due)
            host_send(collector, host, ENVELOPE(POLL, poll, &poll));
    }
    if (poll_due)
        capture->next_orders = now + REPEAT_INTERVAL;
    progress->done = expect ? live : connected;
    progress->total = expect ?: connected + never_seen;
    if (expect)
        return live >= expect;
    return connected && !never_seen &&
           (capture->named || now - collector->listening_since >= RECONNECT_TIME);
}

static bool check_hosts_are_free(const Collector *collector, const Capture *capture, GError **error)
{
    for (size_t i = 0; i < collector->runs->len; i++) {
        Run *run = collector->runs->pdata[i];
        EACH_TRACE(trace, run) {
            if (trace_is_recording(trace) &&
                g_hash_table_contains(capture->candidates, trace->host))
                return fail(error, "%s is busy with the capture %s; try again when that has ended",
                            trace->host->name, run->manifest->run);
        }
    }
    for (size_t i = 0; i < collector->captures->len; i++) {
        Capture *other = collector->captures->pdata[i];
        if (other == capture || !other->candidates)
            continue;
        GHashTableIter candidates;
        Host *host;
        g_hash_table_iter_init(&candidates, other->candidates);
        while (g_hash_table_iter_next(&candidates, (void **)&host, NULL)) {
            if (g_hash_table_contains(capture->candidates, host))
                return fail(error, "%s is busy with another capture; try again when that has ended",
                            host->name);
        }
    }
    return true;
}

static bool wait_for_hosts(Collector *collector, Capture *capture, int64_t now, GError **error)
{
    CaptureRequest *request = capture->request;
    if (!*request->job && !choose_job(collector, capture, error))
        return false;
    g_autoptr(GHashTable) names = wanted_names(collector, capture);
    if (!count_hosts(collector, capture, names, now) && now < capture->deadline)
        return true;
    if (!*request->job || !g_hash_table_size(names))
        return fail(error, "no worker%s%s is connected; start `podprof worker` on each host",
                    *request->job ? " of job " : "", request->job);

    capture->candidates = g_hash_table_new(NULL, NULL);
    GHashTableIter iter;
    const char *name;
    g_hash_table_iter_init(&iter, names);
    while (g_hash_table_iter_next(&iter, (void **)&name, NULL)) {
        Candidate *candidate = arena_array(capture->arena, Candidate, 1);
        candidate->host = registry_hold(collector, request->job, name);
        g_hash_table_insert(capture->candidates, candidate->host, candidate);
    }
    capture->progress.phase = PHASE(PREPARING);
    capture->next_orders = 0;
    capture->deadline = now + PREPARE_TIMEOUT + g_hash_table_size(names) * PREPARE_TIMEOUT_PER_HOST;
    return check_hosts_are_free(collector, capture, error);
}

void capture_take_ready(Collector *collector, Host *host, const Podprof__Ready *ready)
{
    Capture *capture = find_capture(collector, ready->capture_id);
    Candidate *candidate =
        capture && capture->candidates ? g_hash_table_lookup(capture->candidates, host) : NULL;
    if (candidate && !candidate->ready)
        candidate->ready = control_copy(capture->arena, ready);
}

/* Asks the hosts that have yet to answer. Once none is left, gives the lead that the start needs.
 */
static int64_t prepare_hosts(Collector *collector, Capture *capture, int64_t now)
{
    Podprof__Progress *progress = &capture->progress;
    size_t count = g_hash_table_size(capture->candidates);
    Podprof__Prepare prepare = PODPROF__PREPARE__INIT;
    prepare.capture_id = capture->watcher.request_id;
    prepare.ping_gap_us = MIN(PING_GAP + count * PING_GAP_PER_HOST, SECOND) / MICROSECOND;
    bool orders_due = now >= capture->next_orders;
    if (orders_due)
        capture->next_orders = now + REPEAT_INTERVAL + count * START_LEAD_PER_HOST;
    int64_t slowest_link = 0;
    progress->done = progress->total = 0;
    GHashTableIter candidates;
    Candidate *candidate;
    g_hash_table_iter_init(&candidates, capture->candidates);
    while (g_hash_table_iter_next(&candidates, NULL, (void **)&candidate)) {
        Host *host = candidate->host;
        host->quiet_until = now + REPEAT_INTERVAL;
        if (candidate->ready) {
            slowest_link = MAX(slowest_link, candidate->ready->clock_bound_ns);
            progress->done++;
            progress->total++;
        } else if (host_is_connected(collector, host)) {
            if (orders_due)
                host_send(collector, host, ENVELOPE(PREPARE, prepare, &prepare));
            progress->waiting_for = host->name;
            progress->total++;
        }
    }
    if (progress->done < progress->total && now < capture->deadline)
        return 0;
    /* A bound is about the one-way delay; the rest is room for a lost packet. */
    int64_t lead = START_LEAD + count * START_LEAD_PER_HOST + 4 * MIN(slowest_link, SECOND);
    return MIN(lead, MAX_START_LEAD);
}

static bool start_run(Collector *collector, Capture *capture, int64_t lead, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Manifest *manifest = plan_manifest(collector, arena, capture, error);
    if (!manifest || !collector->io.create_run(collector->context, manifest->run, error))
        return false;
    Run *run = run_new(collector, g_steal_pointer(&arena), manifest);
    if (!run_start(run, capture->request, lead, error))
        return false;
    watch_capture(run, capture->watcher, WISH(GO_ON));
    return true;
}

bool capture_advance(Collector *collector, Capture *capture)
{
    int64_t now = collector->ticked_at;
    g_autoptr(GError) error = NULL;
    if (!capture->candidates)
        wait_for_hosts(collector, capture, now, &error);
    int64_t lead = capture->candidates && !error ? prepare_hosts(collector, capture, now) : 0;
    if (lead && start_run(collector, capture, lead, &error))
        return false;
    if (error) {
        collector->counters.captures_failed++;
        collector_log(collector, "no capture: %s", error->message);
        collector_reply_failure(collector, capture->watcher.peer, capture->watcher.request_id,
                                error->message);
        return false;
    }
    if (now >= capture->next_progress) {
        capture->next_progress = now + PROGRESS_INTERVAL;
        collector_send_progress(collector, &capture->watcher, &capture->progress);
    }
    return true;
}
