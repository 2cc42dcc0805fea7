#include "collector/core/runs.h"

#include "collector/core/intake.h"
#include "collector/core/reports.h"
#include "collector/core/requests.h"

typedef struct {
    Run *run;
    Finish finish;
    RunRequests requests;
} OpenRun;

struct Runs {
    CollectorEnv *env;
    Registry *registry;
    Credit *credit;
    GPtrArray *open;      /* of OpenRun */
    int64_t last_removal; /* a request's id */
};

static OpenRun *add(Runs *runs, Arena *arena, Manifest *manifest)
{
    Run *run = run_new(runs->registry, runs->credit, arena, manifest);
    OpenRun *open = g_new(OpenRun, 1);
    *open = (OpenRun){run, .finish = {run, .ticket = open}, .requests = {run, &open->finish}};
    g_ptr_array_add(runs->open, open);
    env_tick_soon(runs->env);
    return open;
}

static void close_run(void *data)
{
    OpenRun *open = data;
    requests_clear(&open->requests);
    finish_clear(&open->finish);
    run_free(open->run);
    g_free(open);
}

Runs *runs_new(Registry *registry, Credit *credit)
{
    Runs *runs = g_new(Runs, 1);
    *runs = (Runs){registry->env, registry, credit, g_ptr_array_new_with_free_func(close_run)};
    return runs;
}

void runs_free(Runs *runs)
{
    g_ptr_array_unref(runs->open);
    g_free(runs);
}

void runs_start(Runs *runs, Arena *arena, Manifest *manifest, Requester requester,
                const CaptureRequest *request, int64_t lead)
{
    OpenRun *open = add(runs, arena, manifest);
    run_start(open->run, request, lead);
    requests_take_capture(&open->requests, requester, WISH(GO_ON));
}

static OpenRun *find_capture(const Runs *runs, int64_t capture_id)
{
    for (size_t i = 0; i < runs->open->len; i++) {
        OpenRun *open = runs->open->pdata[i];
        if (open->run->manifest->capture_id == capture_id && !open->run->deleted)
            return open;
    }
    return NULL;
}

static void give_up(OpenRun *open)
{
    run_mark_deleted(open->run);
    requests_fail(&open->requests, "the run was deleted");
}

static void give_up_if_deleted(OpenRun *open)
{
    const CollectorEnv *env = open->run->env;
    if (!open->run->deleted && env->io.run_is_deleted(env->context, open->run->manifest->run))
        give_up(open);
}

/* A name may have passed to another run since this one was opened. */
static OpenRun *find_name(const Runs *runs, const char *name)
{
    for (size_t i = 0; i < runs->open->len; i++) {
        OpenRun *open = runs->open->pdata[i];
        if (!g_str_equal(open->run->manifest->run, name))
            continue;
        give_up_if_deleted(open);
        if (!open->run->deleted)
            return open;
    }
    return NULL;
}

bool runs_free_name(Runs *runs, const char *name)
{
    const CollectorEnv *env = runs->env;
    OpenRun *living = find_name(runs, name);
    /* The whole log directory was deleted, and is about to be made anew. */
    if (living && !env->io.run_exists(env->context, name))
        give_up(living);
    for (size_t i = 0; i < runs->open->len; i++) {
        const OpenRun *open = runs->open->pdata[i];
        if (open->run->deleted && g_str_equal(open->run->manifest->run, name) &&
            finish_is_writing(&open->finish))
            return false;
    }
    return true;
}

static bool is_in_progress(const OpenRun *open)
{
    bool moving = false;
    EACH_TRACE(trace, open->run)
        moving |= trace->transfer.state != TRANSFER_NONE;
    return moving || open->run->manifest->state == RUN_STATE(CAPTURING) ||
           open->run->manifest->hook_due || open->finish.merging;
}

bool runs_remove(Runs *runs, const char *name, GError **error)
{
    const CollectorEnv *env = runs->env;
    OpenRun *open = find_name(runs, name);
    if (open && is_in_progress(open))
        return fail(error, "the run %s is in progress; try again when it has ended", name);
    if (open)
        give_up(open);
    return env->io.remove_run(env->context, name, error);
}

void runs_take_removal(Runs *runs, Requester requester, const char *name)
{
    g_autoptr(GError) error = NULL;
    Podprof__Removal removed = PODPROF__REMOVAL__INIT;
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    removed.run = (char *)name;
    reply.kind_case = REPLY(REMOVED);
    reply.removed = &removed;
    /* A repeat of the request must not remove a new run of that name. */
    if (requester.request_id == runs->last_removal || runs_remove(runs, name, &error)) {
        runs->last_removal = requester.request_id;
        env_reply(runs->env, requester, &reply);
    } else {
        env_reply_failure(runs->env, requester, error->message);
    }
}

static RunTrace *find_trace(const Runs *runs, const Host *host, const TraceId *id)
{
    const OpenRun *open = find_capture(runs, id->capture_id);
    return open ? run_find_trace(open->run, host, id->label) : NULL;
}

static OpenRun *open_run(Runs *runs, const char *name, GError **error)
{
    OpenRun *open = find_name(runs, name);
    if (open)
        return open;
    g_autoptr(Arena) arena = arena_new();
    Manifest *manifest = runs->env->io.open_run(runs->env->context, arena, name, error);
    return manifest ? add(runs, g_steal_pointer(&arena), manifest) : NULL;
}

bool runs_open(Runs *runs, const char *name, GError **error)
{
    return open_run(runs, name, error);
}

bool runs_take_capture(Runs *runs, Requester requester, const CaptureRequest *request)
{
    /* An earlier process may have started it. A run of that name with another id is not it. */
    const char *name = *request->started_run ? request->started_run : request->run;
    if (*name)
        open_run(runs, name, NULL);
    OpenRun *open = find_capture(runs, requester.request_id);
    if (open)
        requests_take_capture(&open->requests, requester, request->wish);
    return open;
}

void runs_take_fetch(Runs *runs, Requester requester, const Podprof__FetchRequest *fetch)
{
    g_autoptr(GError) error = NULL;
    OpenRun *open = open_run(runs, fetch->run, &error);
    if (open)
        requests_take_fetch(&open->requests, requester, fetch->hosts);
    else
        env_reply_failure(runs->env, requester, error->message);
}

void runs_take_report(Runs *runs, Host *host, const TraceReport *report)
{
    const CollectorEnv *env = runs->env;
    TraceId *id = report->id;
    if (!find_capture(runs, id->capture_id) && report_is_final(report) &&
        (env->io.run_exists(env->context, id->run) || !env->io.is_reachable(env->context)) &&
        !open_run(runs, id->run, NULL))
        return; /* the run may be readable later, so the worker must keep its trace */
    RunTrace *trace = find_trace(runs, host, id);
    if (trace) {
        reports_take(trace, report);
    } else if (report_is_final(report)) {
        Podprof__Receipt receipt = PODPROF__RECEIPT__INIT;
        receipt.id = id;
        receipt.action = RECEIPT_ACTION(UNKNOWN);
        host_send(host, ENVELOPE(RECEIPT, receipt, &receipt));
    }
}

void runs_take_chunk(Runs *runs, Host *host, const Podprof__Chunk *chunk)
{
    RunTrace *trace = find_trace(runs, host, chunk->pull->id);
    runs->env->counters.bytes_received += chunk->zstd.len;
    if (trace)
        intake_take_chunk(trace, chunk);
}

void runs_merged(void *ticket, const MergeResult *result)
{
    OpenRun *open = ticket;
    finish_merged(&open->finish, result);
    requests_send_answer(&open->requests);
}

void runs_hook_ended(void *ticket)
{
    finish_hook_ended(&((OpenRun *)ticket)->finish);
}

/* False once the run can leave memory. */
static bool advance(OpenRun *open, int64_t now)
{
    Run *run = open->run;
    /* Only a run that is about to write can harm another, or be kept for nothing. */
    if (run->unsaved || run->manifest->state == RUN_STATE(CAPTURING))
        give_up_if_deleted(open);
    if (run->lead && run->save_problem) {
        requests_fail(&open->requests, run->save_problem);
    } else if (run->lead && !run->cancelled) {
        requests_advance(&open->requests, now);
    } else if (!run->cancelled && !run->deleted) {
        EACH_TRACE(trace, open->run)
            reports_advance(trace, now);
        finish_advance(&open->finish, now);
        requests_advance(&open->requests, now);
    }
    return finish_keep(&open->finish, now);
}

void runs_advance(Runs *runs)
{
    for (size_t i = 0; i < runs->open->len; i++) {
        if (!advance(runs->open->pdata[i], runs->env->ticked_at))
            g_ptr_array_remove_index(runs->open, i--);
    }
}

const RunTrace *runs_find_recording(const Runs *runs, GHashTable *hosts)
{
    for (size_t i = 0; i < runs->open->len; i++) {
        const OpenRun *open = runs->open->pdata[i];
        EACH_TRACE(trace, open->run) {
            if (!open->run->deleted && reports_say_recording(trace) &&
                g_hash_table_contains(hosts, trace->host))
                return trace;
        }
    }
    return NULL;
}

unsigned runs_count_capturing(const Runs *runs)
{
    unsigned count = 0;
    for (size_t i = 0; i < runs->open->len; i++) {
        const OpenRun *open = runs->open->pdata[i];
        count += !open->run->deleted && open->run->manifest->state == RUN_STATE(CAPTURING);
    }
    return count;
}
