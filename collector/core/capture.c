#include "collector/core/capture.h"

#include "collector/core/plan.h"
#include "common/host_list.h"

/* Workers find a collector that has just started, or was held up, within this time. */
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

typedef struct {
    Arena *arena;
    Requester requester; /* its request's id is the capture's */
    CaptureRequest *request;
    char **named;           /* from --hosts or else the job's roster; NULL for any */
    GHashTable *candidates; /* Host to Candidate; NULL while it waits for hosts */
    Podprof__Progress progress;
    int64_t deadline, next_orders, next_progress;
} Capture;

struct Captures {
    CollectorEnv *env;
    Registry *registry;
    Runs *runs;
    GPtrArray *waiting; /* of Capture */
};

static void capture_free(void *data)
{
    Capture *capture = data;
    if (capture->candidates) {
        GHashTableIter candidates;
        Host *host;
        g_hash_table_iter_init(&candidates, capture->candidates);
        while (g_hash_table_iter_next(&candidates, (void **)&host, NULL))
            host_release(host);
        g_hash_table_unref(capture->candidates);
    }
    g_strfreev(capture->named);
    arena_free(capture->arena);
}

Captures *captures_new(Registry *registry, Runs *runs)
{
    Captures *captures = g_new(Captures, 1);
    *captures =
        (Captures){registry->env, registry, runs, g_ptr_array_new_with_free_func(capture_free)};
    return captures;
}

void captures_free(Captures *captures)
{
    g_ptr_array_unref(captures->waiting);
    g_free(captures);
}

static Capture *find_capture(const Captures *captures, int64_t id)
{
    for (size_t i = 0; i < captures->waiting->len; i++) {
        Capture *capture = captures->waiting->pdata[i];
        if (capture->requester.request_id == id)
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

static bool add_capture(Captures *captures, Requester requester, const CaptureRequest *request,
                        GError **error)
{
    if (*request->started_run)
        return fail(error, "the collector no longer has the run %s", request->started_run);
    if (request->wish != WISH(GO_ON))
        return fail(error, "cancelled before the capture began");
    if (*request->run && captures->env->io.run_exists(captures->env->context, request->run))
        return fail(error, "the run %s exists, and is never overwritten; choose another --run",
                    request->run);
    if (captures->waiting->len >= MAX_WAITING_CAPTURES)
        return fail(error, "%d captures are waiting already; try later", MAX_WAITING_CAPTURES);
    Arena *arena = arena_new();
    Capture *capture = arena_array(arena, Capture, 1);
    *capture = (Capture){
        .arena = arena,
        .requester = requester,
        .request = control_copy(arena, request),
        .progress = PODPROF__PROGRESS__INIT,
        .deadline = env_now(captures->env) + request->wait_ms * MILLISECOND,
    };
    if (*request->hosts && !name_hosts(capture, request->hosts, error)) {
        capture_free(capture);
        return false;
    }
    g_ptr_array_add(captures->waiting, capture);
    env_tick_soon(captures->env);
    return true;
}

void captures_take_request(Captures *captures, Requester requester, const CaptureRequest *request)
{
    Capture *capture = find_capture(captures, requester.request_id);
    if (capture && request->wish == WISH(GO_ON)) {
        capture->requester = requester;
        return;
    }
    if (capture)
        g_ptr_array_remove(captures->waiting, capture);
    g_autoptr(GError) error = NULL;
    if (!runs_take_capture(captures->runs, requester, request) &&
        !add_capture(captures, requester, request, &error))
        env_reply_failure(captures->env, requester, error->message);
}

/* Settles on the job of the connected hosts, if none was named and they agree. */
static bool choose_job(Captures *captures, Capture *capture, GError **error)
{
    const char *job = NULL;
    GHashTableIter hosts;
    Host *host;
    g_hash_table_iter_init(&hosts, captures->registry->hosts);
    while (g_hash_table_iter_next(&hosts, NULL, (void **)&host)) {
        if (!host_is_connected(host))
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
static GHashTable *wanted_names(Captures *captures, Capture *capture)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter hosts;
    Host *host;
    g_hash_table_iter_init(&hosts, captures->registry->hosts);
    while (!*capture->request->hosts && g_hash_table_iter_next(&hosts, NULL, (void **)&host)) {
        if (host_is_forgotten(host) || !g_str_equal(host->job, capture->request->job))
            continue;
        g_hash_table_add(names, host->name);
        if (!capture->named && *host->roster && host_is_connected(host))
            name_hosts(capture, host->roster, NULL);
    }
    for (char **name = capture->named; name && *name; name++)
        g_hash_table_add(names, *name);
    return names;
}

static bool targets_are_live(const Host *host)
{
    for (size_t i = 0; i < host->status->n_targets; i++) {
        if (host->status->targets[i]->condition != TARGET_CONDITION(OK))
            return false;
    }
    return true;
}

/* Whether enough hosts are there. With --expect, those with a target that is down probe it again.
 */
static bool count_hosts(Captures *captures, Capture *capture, GHashTable *names, int64_t now)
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
        Host *host = registry_find(captures->registry, capture->request->job, name);
        never_seen += !host || !host->status;
        if (!host || !host_is_connected(host))
            continue;
        connected++;
        if (targets_are_live(host))
            live++;
        else if (expect && poll_due)
            host_send(host, ENVELOPE(POLL, poll, &poll));
    }
    if (poll_due)
        capture->next_orders = now + REPEAT_INTERVAL;
    progress->done = expect ? live : connected;
    progress->total = expect ?: connected + never_seen;
    if (expect)
        return live >= expect;
    return connected && !never_seen &&
           (capture->named || now - captures->registry->listening_since >= RECONNECT_TIME);
}

static bool check_hosts_are_free(const Captures *captures, const Capture *capture, GError **error)
{
    const RunTrace *busy = runs_find_recording(captures->runs, capture->candidates);
    if (busy)
        return fail(error, "%s is busy with the capture %s; try again when that has ended",
                    busy->host->name, busy->run->manifest->run);
    for (size_t i = 0; i < captures->waiting->len; i++) {
        Capture *other = captures->waiting->pdata[i];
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

/* By name and not by address, so that hosts are asked in an order that a simulation can repeat. */
static guint hash_host(const void *host)
{
    return g_str_hash(((const Host *)host)->key);
}

static bool wait_for_hosts(Captures *captures, Capture *capture, int64_t now, GError **error)
{
    CaptureRequest *request = capture->request;
    if (!*request->job && !choose_job(captures, capture, error))
        return false;
    g_autoptr(GHashTable) names = wanted_names(captures, capture);
    if (!count_hosts(captures, capture, names, now) && now < capture->deadline)
        return true;
    if (!*request->job || !g_hash_table_size(names))
        return fail(error, "no worker%s%s is connected; start `podprof worker` on each host",
                    *request->job ? " of job " : "", request->job);

    capture->candidates = g_hash_table_new(hash_host, NULL);
    GHashTableIter iter;
    const char *name;
    g_hash_table_iter_init(&iter, names);
    while (g_hash_table_iter_next(&iter, (void **)&name, NULL)) {
        Candidate *candidate = arena_array(capture->arena, Candidate, 1);
        candidate->host = registry_hold(captures->registry, request->job, name);
        g_hash_table_insert(capture->candidates, candidate->host, candidate);
    }
    capture->progress.phase = PHASE(PREPARING);
    capture->next_orders = 0;
    capture->deadline = now + PREPARE_TIMEOUT + g_hash_table_size(names) * PREPARE_TIMEOUT_PER_HOST;
    return check_hosts_are_free(captures, capture, error);
}

void captures_take_ready(Captures *captures, Host *host, const Podprof__Ready *ready)
{
    Capture *capture = find_capture(captures, ready->capture_id);
    Candidate *candidate =
        capture && capture->candidates ? g_hash_table_lookup(capture->candidates, host) : NULL;
    if (candidate && !candidate->ready)
        candidate->ready = control_copy(capture->arena, ready);
}

/* Asks the hosts that have yet to answer, and gives 0 while it waits for any. Then it gives the
 * lead: how far ahead the start must lie for the order to reach every host in time. */
static int64_t prepare_hosts(const Registry *registry, Capture *capture, int64_t now)
{
    bool may_reconnect = now - registry->listening_since < RECONNECT_TIME;
    capture->deadline = MAX(capture->deadline, registry->listening_since + PREPARE_TIMEOUT);
    Podprof__Progress *progress = &capture->progress;
    size_t count = g_hash_table_size(capture->candidates);
    Podprof__Prepare prepare = PODPROF__PREPARE__INIT;
    prepare.capture_id = capture->requester.request_id;
    prepare.ping_gap_us = MIN(PING_GAP + count * PING_GAP_PER_HOST, SECOND) / MICROSECOND;
    bool orders_due = now >= capture->next_orders;
    if (orders_due)
        capture->next_orders = now + REPEAT_INTERVAL + count * START_LEAD_PER_HOST;
    int64_t slowest_link = 0, targets_lead_ms = 0;
    progress->done = progress->total = 0;
    GHashTableIter candidates;
    Candidate *candidate;
    g_hash_table_iter_init(&candidates, capture->candidates);
    while (g_hash_table_iter_next(&candidates, NULL, (void **)&candidate)) {
        Host *host = candidate->host;
        host->quiet_until = now + REPEAT_INTERVAL;
        if (candidate->ready) {
            slowest_link = MAX(slowest_link, candidate->ready->clock_bound_ns);
            for (size_t i = 0; i < candidate->ready->n_targets; i++)
                targets_lead_ms = MAX(targets_lead_ms, candidate->ready->targets[i]->lead_ms);
            progress->done++;
            progress->total++;
        } else if (host_is_connected(host) || (may_reconnect && host->status && !host->left)) {
            if (orders_due)
                host_send(host, ENVELOPE(PREPARE, prepare, &prepare));
            progress->waiting_for = host->name;
            progress->total++;
        }
    }
    if (progress->done < progress->total && now < capture->deadline)
        return 0;
    /* A clock's bound is about the one-way delay of its link. Four leave room for a lost packet. */
    int64_t lead = START_LEAD + count * START_LEAD_PER_HOST + 4 * MIN(slowest_link, SECOND);
    return MIN(lead, MAX_START_LEAD) + targets_lead_ms * MILLISECOND;
}

/* False without an error if it has to wait. */
static bool start_run(Captures *captures, Capture *capture, int64_t lead, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    const CollectorEnv *env = captures->env;
    Manifest *manifest = plan_manifest(env, arena, capture->requester.request_id, capture->request,
                                       capture->candidates, error);
    if (!manifest || !runs_free_name(captures->runs, manifest->run) ||
        !env->io.create_run(env->context, manifest->run, error))
        return false;
    runs_start(captures->runs, g_steal_pointer(&arena), manifest, capture->requester,
               capture->request, lead);
    return true;
}

/* False once the capture has failed, or has become a run. */
static bool advance(Captures *captures, Capture *capture)
{
    int64_t now = captures->env->ticked_at;
    g_autoptr(GError) error = NULL;
    if (!capture->candidates)
        wait_for_hosts(captures, capture, now, &error);
    int64_t lead =
        capture->candidates && !error ? prepare_hosts(captures->registry, capture, now) : 0;
    if (lead && start_run(captures, capture, lead, &error))
        return false;
    if (error) {
        captures->env->counters.captures_failed++;
        env_log(captures->env, "no capture: %s", error->message);
        env_reply_failure(captures->env, capture->requester, error->message);
        return false;
    }
    if (now >= capture->next_progress) {
        capture->next_progress = now + PROGRESS_INTERVAL;
        env_reply_progress(captures->env, capture->requester, &capture->progress);
    }
    return true;
}

void captures_advance(Captures *captures)
{
    for (size_t i = 0; i < captures->waiting->len; i++) {
        env_tick_soon(captures->env);
        if (!advance(captures, captures->waiting->pdata[i]))
            g_ptr_array_remove_index(captures->waiting, i--);
    }
}
