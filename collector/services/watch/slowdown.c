#include "collector/services/watch/slowdown.h"

#include "collector/services/watch/blame.h"
#include "collector/services/watch/captures.h"
#include "collector/services/watch/groups.h"
#include "collector/services/watch/words.h"

/* After a suspicion that came to nothing. */
#define SUSPICION_INTERVAL (5 * SECOND)
#define BASELINE_INTERVAL (1800 * SECOND)

enum { SHORTEST_ROUND_S = 3, LONGEST_ROUND_S = 10, STEPS_IN_ROUND = 4 };

static void drop_baseline(SlowdownState *state)
{
    g_clear_pointer(&state->baseline, g_hash_table_unref);
    g_clear_pointer(&state->baseline_arena, arena_free);
}

static void drop_suspicion(SlowdownState *state)
{
    g_clear_pointer(&state->arena, arena_free);
    state->stage = PACE_USUAL;
}

void slowdown_clear(SlowdownState *state)
{
    drop_suspicion(state);
    drop_baseline(state);
}

void slowdown_note_first_rank(WatchedJob *job, const WatchedHost *host, Instant now)
{
    SlowdownState *state = &job->slowdown;
    int64_t started_ns = host_corrected_ns(host, host->digest->ranks[0]->started_ns);
    Incident *open = journal_find_open(&job->journal, INCIDENT_KIND(SLOWDOWN));
    if (open && open->noticed_ns < started_ns)
        journal_clear_incident(&job->journal, open, NULL, now);
    bool is_restarted = started_ns > state->pace_began_ns + SECOND;
    if (!is_restarted && !host->digest->steps_are_new)
        return;
    slowdown_clear(state);
    memset(&state->pace, 0, sizeof state->pace);
    state->pace_began_ns = now.wall;
    state->next_baseline = 0;
}

static void look_for_recovery(WatchedJob *job, Instant now)
{
    const Pace *pace = &job->slowdown.pace;
    Incident *open = journal_find_open(&job->journal, INCIDENT_KIND(SLOWDOWN));
    if (!open || !pace_has_recovered(pace, open->usual_step_time_ms))
        return;
    g_autoptr(Arena) arena = arena_new();
    journal_clear_incident(&job->journal, open,
                           arena_printf(arena, "the slowdown in job %s has cleared: steps take %s",
                                        job->name, words_for_time(arena, pace_recent_ms(pace, 0))),
                           now);
    /* The slow steps are no past to compare with. */
    pace_forget_all_but_latest(&job->slowdown.pace);
}

void slowdown_note_step(WatchedJob *job, double step_ms, int64_t ended_ns, Instant now)
{
    SlowdownState *state = &job->slowdown;
    if (!pace_add(&state->pace, step_ms, ended_ns) || state->stage != PACE_USUAL)
        return;
    look_for_recovery(job, now);
    if (now.steady < state->next_suspicion || !pace_find_slowing(&state->pace, &state->slowing))
        return;
    state->stage = PACE_SUSPECT;
    state->arena = arena_new();
    state->draft = MESSAGE_NEW(state->arena, podprof__incident);
    state->draft->kind = INCIDENT_KIND(SLOWDOWN);
    state->draft->since_ns = state->slowing.since_ns;
    state->draft->noticed_ns = now.wall;
    state->draft->usual_step_time_ms = state->slowing.usual_ms;
}

static void on_captured(WatchedJob *job, const Podprof__RunResult *result, const char *problem,
                        G_GNUC_UNUSED Instant now)
{
    SlowdownState *state = &job->slowdown;
    if (state->stage != PACE_CAPTURING)
        return;
    blame_slowdown(state->draft, state->suspects, result, problem, state->arena);
    journal_open_incident(&job->journal, state->draft);
    captures_limit_disk(job);
    pace_accept(&state->pace, &state->slowing);
    drop_suspicion(state);
}

static void on_sampled(const PodSamples *samples, void *context, Instant now)
{
    WatchedJob *job = context;
    SlowdownState *state = &job->slowdown;
    if (state->stage != PACE_SAMPLING)
        return;
    Incident *draft = state->draft;
    draft->step_time_ms = pace_recent_ms(&state->pace, draft->since_ns);
    if (!pace_is_still_slow(&state->pace, draft->usual_step_time_ms) ||
        draft->step_time_ms <= draft->usual_step_time_ms) {
        state->next_suspicion = now.steady + SUSPICION_INTERVAL;
        drop_suspicion(state);
        return;
    }
    /* The baseline is of the pace before any slowdown that is still open. */
    bool is_first = !journal_find_open(&job->journal, INCIDENT_KIND(SLOWDOWN));
    state->suspects =
        slow_lines_find(samples, is_first ? state->baseline : NULL,
                        1 - draft->usual_step_time_ms / draft->step_time_ms, state->arena);
    g_autoptr(Arena) arena = arena_new();
    StackGroups groups = groups_make(samples, arena);
    for (size_t i = 0; i < groups.count; i++)
        MESSAGE_APPEND(state->arena, draft, stacks, message_clone(state->arena, groups.groups[i]));
    state->suspects->shortfall = arena_strdup(state->arena, groups.shortfall);
    state->stage = PACE_CAPTURING;
    const char *refusal = captures_begin_automatic(job, on_captured, now);
    if (refusal)
        on_captured(job, NULL, refusal, now);
}

static void on_baseline_sampled(const PodSamples *samples, void *context, G_GNUC_UNUSED Instant now)
{
    SlowdownState *state = &((WatchedJob *)context)->slowdown;
    if (state->stage != PACE_USUAL)
        return;
    drop_baseline(state);
    state->baseline_arena = arena_new();
    state->baseline = slow_lines_make_baseline(samples, state->baseline_arena);
}

static unsigned round_seconds(const SlowdownState *state)
{
    double seconds = STEPS_IN_ROUND * pace_recent_ms(&state->pace, 0) / 1e3;
    return (unsigned)CLAMP(seconds, SHORTEST_ROUND_S, LONGEST_ROUND_S);
}

void slowdown_advance(WatchedJob *job, Instant now)
{
    SlowdownState *state = &job->slowdown;
    if (state->stage == PACE_SUSPECT &&
        round_begin(&job->round, round_seconds(state), on_sampled, job, now))
        state->stage = PACE_SAMPLING;
    if (state->stage != PACE_USUAL || now.steady < state->next_baseline || !job->hosts.first ||
        job->captures.request_id || journal_find_open(&job->journal, INCIDENT_KIND(SLOWDOWN)))
        return;
    double usual_ms = pace_usual_ms(&state->pace);
    if (usual_ms && !pace_is_still_slow(&state->pace, usual_ms) &&
        round_begin(&job->round, round_seconds(state), on_baseline_sampled, job, now))
        state->next_baseline = now.steady + BASELINE_INTERVAL;
}
