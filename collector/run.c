/* A run in memory: its manifest, its merges, and the state that follows from its traces.
 *
 * The manifest is the run's only memory. It is saved before the start is ordered, before each merge
 * and before any worker is told to let go of a trace. */
#include "collector/state.h"
#include "common/text.h"

/* A save takes time in proportion to the traces, so larger runs save less often. */
#define SAVE_INTERVAL (200 * MILLISECOND)
#define SAVE_INTERVAL_PER_TRACE (5 * MILLISECOND)
#define SAVE_RETRY (2 * SECOND)
/* How long a finished run stays, for an operator whose answer got lost. */
#define LINGER (30 * SECOND)

static guint hash_target(const void *data)
{
    const Trace *trace = data;
    return g_direct_hash(trace->host) * 31 + g_str_hash(trace->id.label);
}

static gboolean same_target(const void *a, const void *b)
{
    const Trace *x = a, *y = b;
    return x->host == y->host && g_str_equal(x->id.label, y->id.label);
}

Run *run_new(Collector *collector, Arena *arena, Manifest *manifest)
{
    Instant now = collector->io.now(collector->context);
    Run *run = arena_array(arena, Run, 1);
    *run = (Run){
        .collector = collector,
        .arena = arena,
        .manifest = manifest,
        .traces = arena_array(arena, Trace, manifest->n_traces),
        .by_target = g_hash_table_new(hash_target, same_target),
        .started_at = now.steady,
        .window_ends = now.steady +
                       MAX(0, manifest->start_ns - now.wall + manifest->duration_ms * MILLISECOND),
        .changed_at = now.steady,
        .counted = true,
    };
    g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
    EACH_TRACE(trace, run) {
        TraceRecord *record = manifest->traces[trace - run->traces];
        *trace = (Trace){
            .run = run,
            .host = registry_hold(collector, manifest->job, record->host),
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
    g_ptr_array_add(collector->runs, run);
    collector_hurry(collector);
    return run;
}

static bool is_kept(const Run *run)
{
    return !run->cancelled && !run_is_sample(run->manifest->run);
}

static bool save(Run *run)
{
    Collector *collector = run->collector;
    g_autoptr(GError) error = NULL;
    if (run->unsaved && !collector->io.save_run(collector->context, run->manifest, &error)) {
        run->removed = !collector->io.run_exists(collector->context, run->manifest->run);
        if (!run->save_problem && !run->removed)
            collector_log(collector, "%s; trying on", error->message);
        g_free(run->save_problem);
        run->save_problem = g_strdup(error->message);
        run->next_save = collector_now(collector) + SAVE_RETRY;
        return false;
    }
    g_clear_pointer(&run->save_problem, g_free);
    run->unsaved = false;
    run->next_save = collector_now(collector) + SAVE_INTERVAL +
                     run->manifest->n_traces * SAVE_INTERVAL_PER_TRACE;
    EACH_TRACE(trace, run) {
        if (trace->receipt_due)
            trace_send_receipt(trace);
    }
    return true;
}

void run_free(void *data)
{
    Run *run = data;
    Collector *collector = run->collector;
    if (run->unsaved && is_kept(run))
        save(run);
    EACH_TRACE(trace, run) {
        intake_abandon(trace);
        trace->host->users--;
    }
    collector->io.close_run(collector->context, run->manifest->run, !is_kept(run));
    g_hash_table_unref(run->by_target);
    VEC_FREE(&run->watchers);
    g_free(run->save_problem);
    g_free(run->merge_problem);
    g_free(run->answer);
    g_free(run->verdict_json);
    arena_free(run->arena);
}

void run_changed(Run *run)
{
    run->unsaved = true;
    run->changed_at = collector_now(run->collector);
    collector_hurry(run->collector);
}

void run_needs_merge(Run *run)
{
    run->manifest->merge = RUN_STATE(CAPTURING);
    run->merge_outdated = true;
    run_changed(run);
}

bool run_start(Run *run, const CaptureRequest *request, int64_t lead, GError **error)
{
    Collector *collector = run->collector;
    Manifest *manifest = run->manifest;
    if (!collector->io.save_run(collector->context, manifest, error)) {
        run->cancelled = true;
        g_ptr_array_remove(collector->runs, run);
        return false;
    }
    /* The instant is chosen only now, as nobody knows how long a disk takes. */
    Instant now = collector->io.now(collector->context);
    manifest->start_ns = now.wall + lead;
    run->window_ends = now.steady + lead + manifest->duration_ms * MILLISECOND;
    run->next_save = now.steady + lead + SAVE_INTERVAL;
    run->counted = false;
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
        collector->counters.traces_missing += !trace->record->awaited;
    }
    collector->counters.captures_started++;
    collector_log(collector, "run %s: capturing %zu host%s of job %s", manifest->run,
                  run->host_count, plural(run->host_count), manifest->job);
    return true;
}

Run *run_find_capture(const Collector *collector, int64_t capture_id)
{
    for (size_t i = 0; i < collector->runs->len; i++) {
        Run *run = collector->runs->pdata[i];
        if (run->manifest->capture_id == capture_id)
            return run;
    }
    return NULL;
}

Run *run_open(Collector *collector, const char *name, GError **error)
{
    for (size_t i = 0; i < collector->runs->len; i++) {
        Run *run = collector->runs->pdata[i];
        if (g_str_equal(run->manifest->run, name))
            return run;
    }
    g_autoptr(Arena) arena = arena_new();
    Manifest *manifest = collector->io.open_run(collector->context, arena, name, error);
    return manifest ? run_new(collector, g_steal_pointer(&arena), manifest) : NULL;
}

bool manifest_is_unfinished(const Manifest *manifest)
{
    bool unfinished = manifest->state == RUN_STATE(CAPTURING) ||
                      manifest->merge == RUN_STATE(CAPTURING) || manifest->hook_due;
    /* A worker offers what it owes by itself, but may never have heard of a fetch. */
    for (size_t i = 0; i < manifest->n_traces; i++)
        unfinished |=
            manifest->traces[i]->awaited && manifest->traces[i]->status == TRACE_STATUS(SUMMARIZED);
    return manifest->capture_id && unfinished;
}

void collector_resume(Collector *collector, const char *run)
{
    g_autoptr(GError) error = NULL;
    if (run_open(collector, run, &error))
        collector_log(collector, "run %s: taking it up again", run);
    else
        collector_log(collector, "%s", error->message);
}

typedef struct {
    size_t unanswered; /* the merge waits for these */
    size_t waited_for; /* and the operator for these */
    size_t awaited, usable, lacking, moving;
} Tally;

static Tally count_traces(const Run *run)
{
    Tally tally = {0};
    EACH_TRACE(trace, run) {
        const TraceRecord *record = trace->record;
        bool stored = record->status == TRACE_STATUS(STORED);
        bool usable = stored || record->status == TRACE_STATUS(SUMMARIZED);
        tally.unanswered += record->status == TRACE_STATUS(PENDING);
        tally.waited_for += record->awaited && !trace->stalled;
        tally.awaited += record->awaited;
        tally.usable += usable;
        tally.lacking += run->manifest->raw ? !stored : !usable;
        tally.moving += trace->transfer.state != TRANSFER_NONE;
    }
    return tally;
}

static void take_merge(Run *run, const MergeResult *result)
{
    Manifest *manifest = run->manifest;
    g_free(run->answer);
    g_free(run->merge_problem);
    g_free(run->verdict_json);
    run->answer = g_strdup(result->answer ?: "");
    run->merge_problem = g_strdup(result->problem);
    run->verdict_json = g_strdup(result->verdict_json);
    manifest->step_time_ms = result->step_time_ms;
    manifest->steps = result->steps;
    if (!run->merge_outdated)
        manifest->merge = result->state;
    run_changed(run);
}

void collector_merged(void *ticket, const MergeResult *result)
{
    Run *run = ticket;
    run->merging = false;
    take_merge(run, result);
    watch_announce_answer(run);
}

static void merge_if_due(Run *run, Tally tally, int64_t now)
{
    Collector *collector = run->collector;
    if (run->manifest->merge != RUN_STATE(CAPTURING) || run->merging || tally.unanswered ||
        (run->save_problem && now < run->next_save) || !save(run))
        return;
    run->merge_outdated = false;
    run->merging = tally.usable > 0;
    if (run->merging)
        collector->io.merge(collector->context, run->manifest->run, run);
    else
        take_merge(run, &(MergeResult){RUN_STATE(FAILED), .problem = "no trace arrived"});
}

static Podprof__Manifest__State judge(const Run *run, Tally tally)
{
    const Manifest *manifest = run->manifest;
    if (tally.waited_for || run->merging)
        return RUN_STATE(CAPTURING);
    if (run->save_problem)
        return RUN_STATE(FAILED);
    if (manifest->merge != RUN_STATE(COMPLETE))
        return manifest->merge;
    bool whole = !tally.lacking && run->host_count >= manifest->expected_hosts;
    return whole ? RUN_STATE(COMPLETE) : RUN_STATE(PARTIAL);
}

static char *explain(const Run *run, Tally tally)
{
    const Manifest *manifest = run->manifest;
    if (run->save_problem)
        return g_strconcat(run->save_problem, "; the collector finishes the run once it can write",
                           NULL);
    if (manifest->merge == RUN_STATE(FAILED))
        return g_strdup(run->merge_problem ?: manifest->cause);
    if (run->host_count < manifest->expected_hosts)
        return g_strdup_printf("%u hosts were expected, and %zu came; --hosts names the others",
                               manifest->expected_hosts, run->host_count);
    return g_strdup(!tally.lacking && run->merge_problem ? run->merge_problem : "");
}

static void set_state(Run *run, Podprof__Manifest__State state)
{
    Collector *collector = run->collector;
    Podprof__Counters *counters = &collector->counters;
    run->manifest->state = state;
    run_changed(run);
    if (state == RUN_STATE(CAPTURING))
        return;
    g_autofree char *cause = explain(run, count_traces(run));
    run->manifest->cause = cause_new(run->arena, cause);
    if (!run->counted) {
        counters->captures_complete += state == RUN_STATE(COMPLETE);
        counters->captures_partial += state == RUN_STATE(PARTIAL);
        counters->captures_failed += state == RUN_STATE(FAILED);
    }
    run->counted = true;
    collector_log(collector, "run %s: %s%s%s", run->manifest->run, run_state_name(state),
                  *cause ? ": " : "", cause);
    /* The operator is about to hear of it, and may look. */
    if (!run->save_problem && !save(run))
        set_state(run, RUN_STATE(FAILED));
}

void collector_hook_ended(void *ticket)
{
    Run *run = ticket;
    run->hook_running = false;
    run->manifest->hook_due = run->changed_since_hook;
    run_changed(run);
}

static void run_hook_if_due(Run *run)
{
    Collector *collector = run->collector;
    Manifest *manifest = run->manifest;
    if (!manifest->hook_due || run->hook_running || run->unsaved)
        return;
    run->changed_since_hook = false;
    run->hook_running = collector->config.has_hook && manifest->state != RUN_STATE(FAILED);
    if (run->hook_running)
        collector->io.run_hook(collector->context, manifest, run);
    else
        collector_hook_ended(run);
}

bool run_advance(Run *run)
{
    Collector *collector = run->collector;
    int64_t now = collector->ticked_at;
    if (run->cancelled)
        return run->merging || run->commits_running;

    EACH_TRACE(trace, run)
        trace_advance(trace, now);
    Tally tally = count_traces(run);
    merge_if_due(run, tally, now);
    if (run->unsaved && now >= run->next_save)
        save(run);
    if (judge(run, tally) != run->manifest->state)
        set_state(run, judge(run, tally));
    watch_advance(run);

    if (run->removed && run->manifest->state != RUN_STATE(CAPTURING))
        return run->commits_running || run->hook_running;
    if (run->manifest->state == RUN_STATE(CAPTURING) || tally.moving) {
        collector_hurry(collector);
        return true;
    }
    if (tally.awaited && is_kept(run) && now - run->started_at < collector->config.forget_after)
        return true;
    run_hook_if_due(run);
    return run->unsaved || run->hook_running || now - run->changed_at < LINGER;
}
