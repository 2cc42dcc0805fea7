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
    trace->receipt_due = trace->receipt_with_save = false;
    if (!trace->record->awaited)
        host_send(trace->host, ENVELOPE(RECEIPT, receipt, &receipt));
}

bool run_is_kept(const Run *run)
{
    return !run->cancelled && !run_is_sample(run->manifest->run);
}

bool run_is_saved(const Run *run)
{
    return !run->unsaved && !run->saving;
}

void run_save(Run *run)
{
    CollectorEnv *env = run->env;
    if (!run->unsaved || run->saving || run->deleted)
        return;
    EACH_TRACE(trace, run)
        trace->receipt_with_save = trace->receipt_due;
    run->unsaved = false;
    run->saving = run->saving_for_merge = true;
    env->io.save_run(env->context, run->manifest, run);
}

/* The start is chosen after the first save, so that a slow disk cannot use up the lead. */
static void open_window(Run *run)
{
    CollectorEnv *env = run->env;
    Manifest *manifest = run->manifest;
    Instant now = env->io.now(env->context);
    run->start->start_ns = manifest->start_ns = now.wall + run->lead;
    run->started_at = now.steady;
    run->window_ends = now.steady + run->lead + manifest->duration_ms * MILLISECOND;
    run->next_save = now.steady + run->lead + SAVE_INTERVAL;
    run->lead = 0;
    run_changed(run);
    EACH_TRACE(trace, run) {
        trace->host->quiet_until = run->window_ends + REPEAT_INTERVAL;
        env->counters.traces_missing += !trace->record->awaited;
    }
    env->counters.captures_started++;
    env_log(env, "run %s: capturing %zu host%s of job %s", manifest->run, run->host_count,
            plural(run->host_count), manifest->job);
}

void run_saved(Run *run, const char *problem)
{
    CollectorEnv *env = run->env;
    run->saving = false;
    env_tick_soon(env);
    if (problem && !run->save_problem)
        env_log(env, "%s%s", problem, run->lead ? "" : "; trying on");
    g_free(run->save_problem);
    run->save_problem = g_strdup(problem);
    if (problem) {
        run->unsaved = true;
        run->next_save = env_now(env) + SAVE_RETRY;
        run->cancelled |= run->lead != 0;
        env->counters.captures_failed += run->lead != 0;
        return;
    }
    run->merge_needs_save &= !run->saving_for_merge;
    run->next_save =
        env_now(env) + SAVE_INTERVAL + run->manifest->n_traces * SAVE_INTERVAL_PER_TRACE;
    EACH_TRACE(trace, run) {
        if (trace->receipt_due && (trace->receipt_with_save || !run->unsaved) && !run->deleted)
            run_send_receipt(trace);
    }
    if (run->lead && !run->cancelled)
        open_window(run);
}

void run_mark_deleted(Run *run)
{
    run->deleted = true;
    EACH_TRACE(trace, run) {
        if (trace->transfer.state != TRANSFER_COMMITTING)
            credit_abandon(run->credit, &trace->transfer);
    }
    run->env->io.close_run(run->env->context, run->manifest->run, false);
    env_tick_soon(run->env);
}

void run_free(Run *run)
{
    CollectorEnv *env = run->env;
    /* A run that never ordered its start has nothing to keep. */
    bool is_kept = run_is_kept(run) && !run->lead;
    if (run->unsaved && is_kept && !run->deleted)
        env->io.save_run(env->context, run->manifest, NULL);
    EACH_TRACE(trace, run) {
        credit_abandon(run->credit, &trace->transfer);
        host_release(trace->host);
    }
    if (!run->deleted)
        env->io.close_run(env->context, run->manifest->run, !is_kept);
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
    run->changed_since_merge = run->merge_needs_save = true;
    run->saving_for_merge = false;
    run_changed(run);
}

void run_start(Run *run, const CaptureRequest *request, int64_t lead)
{
    const Manifest *manifest = run->manifest;
    Podprof__Start start = PODPROF__START__INIT;
    start.capture_id = manifest->capture_id;
    start.run = manifest->run;
    start.duration_ms = manifest->duration_ms;
    start.export_timeout_ms = manifest->export_timeout_ms;
    start.options = request->options;
    start.n_options = request->n_options;
    run->start = control_copy(run->arena, &start);
    run->lead = lead;
    run_changed(run);
    run_save(run);
}
