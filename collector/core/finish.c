#include "collector/core/finish.h"

#include "collector/core/headline.h"

/* How long a finished run stays in memory, for an operator whose result got lost. */
#define KEEP_FINISHED (30 * SECOND)

typedef struct {
    size_t pending;    /* the merge waits for these */
    size_t waited_for; /* and the operator for these */
    size_t awaited, usable, lacking, moving;
} TraceCounts;

static TraceCounts count_traces(const Run *run)
{
    TraceCounts counts = {0};
    EACH_TRACE(trace, run) {
        const TraceRecord *record = trace->record;
        bool stored = record->status == TRACE_STATUS(STORED);
        bool usable = stored || record->status == TRACE_STATUS(SUMMARIZED);
        counts.pending += record->status == TRACE_STATUS(PENDING);
        counts.waited_for += record->awaited && !trace->stalled;
        counts.awaited += record->awaited;
        counts.usable += usable;
        counts.lacking += run->manifest->raw ? !stored : !usable;
        counts.moving += trace->transfer.state != TRANSFER_NONE;
    }
    return counts;
}

void finish_clear(Finish *finish)
{
    arena_free(finish->arena);
}

static const char *copy_text(Arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

void finish_merged(Finish *finish, const MergeResult *result)
{
    Run *run = finish->run;
    const Podprof__Verdict *verdict = result->verdict;
    arena_free(finish->arena);
    Arena *arena = finish->arena = arena_new();
    finish->merging = false;
    finish->merged = (MergeResult){
        .state = result->state,
        .answer = arena_strdup(arena, result->answer ?: ""),
        .problem = copy_text(arena, result->problem),
        .verdict = verdict ? message_clone(arena, verdict) : NULL,
        .verdict_json = copy_text(arena, result->verdict_json),
    };
    run->manifest->step_time_ms = verdict ? verdict->step_time_ms : 0;
    run->manifest->steps = verdict ? verdict->steps : 0;
    run->manifest->headline = verdict ? headline_of_verdict(run->arena, verdict) : "";
    if (!run->changed_since_merge)
        run->manifest->merge = result->state;
    run_changed(run);
}

static void merge_if_due(Finish *finish, TraceCounts counts, int64_t now)
{
    Run *run = finish->run;
    CollectorEnv *env = run->env;
    if (run->manifest->merge != RUN_STATE(CAPTURING) || finish->merging || counts.pending ||
        (run->save_problem && now < run->next_save))
        return;
    /* The merge reads the manifest from the disk. Raw traces change it all the time, and need not
     * be in it yet. */
    if (run->merge_needs_save) {
        run_save(run);
        return;
    }
    run->changed_since_merge = false;
    finish->merging = counts.usable > 0;
    if (finish->merging)
        env->io.merge(env->context, run->manifest->run, finish->ticket);
    else
        finish_merged(finish, &(MergeResult){RUN_STATE(FAILED), .problem = "no trace arrived"});
}

static Podprof__Manifest__State decide_state(const Finish *finish, TraceCounts counts)
{
    const Run *run = finish->run;
    const Manifest *manifest = run->manifest;
    if (counts.waited_for || finish->merging)
        return RUN_STATE(CAPTURING);
    if (run->save_problem)
        return RUN_STATE(FAILED);
    if (manifest->merge != RUN_STATE(COMPLETE))
        return manifest->merge;
    bool whole = !counts.lacking && run->host_count >= manifest->expected_hosts;
    return whole ? RUN_STATE(COMPLETE) : RUN_STATE(PARTIAL);
}

static char *explain(const Finish *finish, TraceCounts counts)
{
    const Run *run = finish->run;
    const Manifest *manifest = run->manifest;
    if (run->save_problem)
        return g_strconcat(run->save_problem, "; the collector finishes the run once it can write",
                           NULL);
    if (manifest->merge == RUN_STATE(FAILED))
        return g_strdup(finish->merged.problem ?: manifest->cause);
    if (run->host_count < manifest->expected_hosts)
        return g_strdup_printf("%u hosts were expected, and %zu came; --hosts names the others",
                               manifest->expected_hosts, run->host_count);
    return g_strdup(!counts.lacking && finish->merged.problem ? finish->merged.problem : "");
}

static void set_state(Finish *finish, Podprof__Manifest__State state)
{
    Run *run = finish->run;
    CollectorEnv *env = run->env;
    Podprof__Counters *counters = &env->counters;
    run->manifest->state = state;
    run_changed(run);
    if (state == RUN_STATE(CAPTURING))
        return;
    g_autofree char *cause = explain(finish, count_traces(run));
    run->manifest->cause = cause_new(run->arena, cause);
    /* A capture counts once, in the process that started it. */
    if (run->start && !finish->counted) {
        counters->captures_complete += state == RUN_STATE(COMPLETE);
        counters->captures_partial += state == RUN_STATE(PARTIAL);
        counters->captures_failed += state == RUN_STATE(FAILED);
    }
    finish->counted = true;
    env_log(env, "run %s: %s%s%s", run->manifest->run, run_state_name(state), *cause ? ": " : "",
            cause);
}

void finish_advance(Finish *finish, int64_t now)
{
    Run *run = finish->run;
    TraceCounts counts = count_traces(run);
    merge_if_due(finish, counts, now);
    Podprof__Manifest__State state = decide_state(finish, counts);
    if (state != run->manifest->state)
        set_state(finish, state);
    if (now >= run->next_save || (state != RUN_STATE(CAPTURING) && !run->save_problem))
        run_save(run);
}

void finish_hook_ended(Finish *finish)
{
    Run *run = finish->run;
    finish->hook_running = false;
    run->manifest->hook_due = run->changed_since_hook;
    run_changed(run);
}

static void run_hook_if_due(Finish *finish)
{
    Run *run = finish->run;
    CollectorEnv *env = run->env;
    Manifest *manifest = run->manifest;
    if (!manifest->hook_due || finish->hook_running || !run_is_saved(run))
        return;
    run->changed_since_hook = false;
    finish->hook_running = env->config.has_hook && manifest->state != RUN_STATE(FAILED);
    if (finish->hook_running)
        env->io.run_hook(env->context, manifest, finish->ticket);
    else
        finish_hook_ended(finish);
}

bool finish_is_writing(const Finish *finish)
{
    return finish->merging || finish->run->saving || finish->run->commits_running;
}

bool finish_keep(Finish *finish, int64_t now)
{
    Run *run = finish->run;
    if (run->cancelled || run->deleted)
        return finish_is_writing(finish) || finish->hook_running;
    TraceCounts counts = count_traces(run);
    if (run->manifest->state == RUN_STATE(CAPTURING) || counts.moving) {
        env_tick_soon(run->env);
        return true;
    }
    if (counts.awaited && run_is_kept(run) && now - run->started_at < run->env->config.forget_after)
        return true;
    run_hook_if_due(finish);
    return !run_is_saved(run) || finish->hook_running || now - run->changed_at < KEEP_FINISHED;
}
