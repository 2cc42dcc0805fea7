#include "collector/core/run.h"

#include "common/text.h"

/* A save takes time in proportion to the traces, so larger runs save less often. */
#define SAVE_INTERVAL (200 * MILLISECOND)
#define SAVE_INTERVAL_PER_TRACE (5 * MILLISECOND)
#define SAVE_RETRY (2 * SECOND)

static guint hash_target(const void *data)
{
    const RunTrace *trace = data;
    return g_direct_hash(trace->host) * 31 + g_str_hash(trace->id.label);
}

static gboolean same_target(const void *a, const void *b)
{
    const RunTrace *x = a, *y = b;
    return x->host == y->host && g_str_equal(x->id.label, y->id.label);
}

Run *run_new(Registry *registry, Credit *credit, Arena *arena, Manifest *manifest)
{
    CollectorEnv *env = registry->env;
    Instant now = env->io.now(env->context);
    Run *run = arena_array(arena, Run, 1);
    *run = (Run){
        .env = env,
        .credit = credit,
        .arena = arena,
        .manifest = manifest,
        .traces = arena_array(arena, RunTrace, manifest->n_traces),
        .by_target = g_hash_table_new(hash_target, same_target),
        .started_at = now.steady,
        .window_ends = now.steady +
                       MAX(0, manifest->start_ns - now.wall + manifest->duration_ms * MILLISECOND),
        .changed_at = now.steady,
    };
    g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
    EACH_TRACE(trace, run) {
        TraceRecord *record = manifest->traces[trace - run->traces];
        *trace = (RunTrace){
            .run = run,
            .host = registry_hold(registry, manifest->job, record->host),
            .record = record,
            .id = PODPROF__TRACE_ID__INIT,
            .stalled = record->status == TRACE_STATUS(MISSING) ||
                       (manifest->state != RUN_STATE(CAPTURING) && *record->cause),
        };
        trace->id.capture_id = manifest->capture_id;
        trace->id.run = manifest->run;
        trace->id.label = record->label;
        g_hash_table_add(run->by_target, trace);
        run->host_count += g_hash_table_add(hosts, trace->host);
    }
    return run;
}

RunTrace *run_find_trace(const Run *run, const Host *host, const char *label)
{
    RunTrace wanted = {.host = (Host *)host, .id.label = (char *)label};
    return g_hash_table_lookup(run->by_target, &wanted);
}

void run_send_receipt(RunTrace *trace)
{
    bool release = trace->record->status == TRACE_STATUS(STORED) || trace->run->cancelled;
    Podprof__Receipt receipt = PODPROF__RECEIPT__INIT;
    receipt.id = &trace->id;
    receipt.action = release ? RECEIPT_ACTION(RELEASE) : RECEIPT_ACTION(KEEP);
    trace->receipt_due = false;
    if (!trace->record->awaited)
        host_send(trace->host, ENVELOPE(RECEIPT, receipt, &receipt));
}

bool run_is_kept(const Run *run)
{
    return !run->cancelled && !run_is_sample(run->manifest->run);
}

bool run_save(Run *run)
{
    CollectorEnv *env = run->env;
    g_autoptr(GError) error = NULL;
    if (run->unsaved && !env->io.save_run(env->context, run->manifest, &error)) {
        run->removed = !env->io.run_exists(env->context, run->manifest->run);
        if (!run->save_problem && !run->removed)
            env_log(env, "%s; trying on", error->message);
        g_free(run->save_problem);
        run->save_problem = g_strdup(error->message);
        run->next_save = env_now(env) + SAVE_RETRY;
        return false;
    }
    g_clear_pointer(&run->save_problem, g_free);
    run->unsaved = false;
    run->next_save =
        env_now(env) + SAVE_INTERVAL + run->manifest->n_traces * SAVE_INTERVAL_PER_TRACE;
    EACH_TRACE(trace, run) {
        if (trace->receipt_due)
            run_send_receipt(trace);
    }
    return true;
}

void run_free(Run *run)
{
    CollectorEnv *env = run->env;
    if (run->unsaved && run_is_kept(run))
        run_save(run);
    EACH_TRACE(trace, run) {
        credit_abandon(run->credit, &trace->transfer);
        host_release(trace->host);
    }
    env->io.close_run(env->context, run->manifest->run, !run_is_kept(run));
    g_hash_table_unref(run->by_target);
    g_free(run->save_problem);
    arena_free(run->arena);
}

void run_changed(Run *run)
{
    run->unsaved = true;
    run->changed_at = env_now(run->env);
    env_tick_soon(run->env);
}

void run_needs_merge(Run *run)
{
    run->manifest->merge = RUN_STATE(CAPTURING);
    run->changed_since_merge = true;
    run_changed(run);
}

bool run_start(Run *run, const CaptureRequest *request, int64_t lead, GError **error)
{
    CollectorEnv *env = run->env;
    Manifest *manifest = run->manifest;
    if (!env->io.save_run(env->context, manifest, error)) {
        run->cancelled = true;
        return false;
    }
    /* The start is chosen after the save, so that a slow disk cannot use up the lead. */
    Instant now = env->io.now(env->context);
    manifest->start_ns = now.wall + lead;
    run->window_ends = now.steady + lead + manifest->duration_ms * MILLISECOND;
    run->next_save = now.steady + lead + SAVE_INTERVAL;
    run_changed(run);

    Podprof__Start start = PODPROF__START__INIT;
    start.capture_id = manifest->capture_id;
    start.run = manifest->run;
    start.start_ns = manifest->start_ns;
    start.duration_ms = manifest->duration_ms;
    start.export_timeout_ms = manifest->export_timeout_ms;
    start.options = request->options;
    start.n_options = request->n_options;
    run->start = control_copy(run->arena, &start);
    EACH_TRACE(trace, run) {
        trace->host->quiet_until = run->window_ends + REPEAT_INTERVAL;
        env->counters.traces_missing += !trace->record->awaited;
    }
    env->counters.captures_started++;
    env_log(env, "run %s: capturing %zu host%s of job %s", manifest->run, run->host_count,
            plural(run->host_count), manifest->job);
    return true;
}
