#include "collector/services/watch/hang.h"

#include "collector/services/watch/groups.h"
#include "collector/services/watch/words.h"
#include "common/statistics.h"

#define LEAST_THRESHOLD (60 * SECOND)
#define START_UP_THRESHOLD (600 * SECOND)
#define LONGEST_COMPILE (3600 * SECOND)

enum { ROUND_S = 1, GROUPS_DESCRIBED = 3, WARM_UP_STEPS = 3 };

void hang_note_step(WatchedJob *job, double step_ms)
{
    /* A gap that was itself a hang must not make the next one take twice as long to notice, unless
     * it is short enough to be a checkpoint. */
    double most_ms = (double)START_UP_THRESHOLD / MILLISECOND;
    if (step_ms < most_ms || !journal_find_open(&job->journal, INCIDENT_KIND(HANG)))
        job->hang.longest_gap_ms = MAX(job->hang.longest_gap_ms, step_ms);
}

static int64_t threshold_ns(const WatchedJob *job)
{
    if (job->settings.hang_after_ms)
        return job->settings.hang_after_ms * MILLISECOND;
    return MAX(job->steps_seen < WARM_UP_STEPS ? START_UP_THRESHOLD : LEAST_THRESHOLD,
               (int64_t)(2 * job->hang.longest_gap_ms * MILLISECOND));
}

static int64_t rank_silence_ns(const WatchedHost *host, const RankState *rank, Instant now)
{
    return rank->silent_ms * MILLISECOND + now.steady - host->heard.steady;
}

int64_t hang_silence_ns(const WatchedJob *job, Instant now)
{
    VEC(double) silences = {0};
    size_t finished = 0;
    EACH_HOST(host, &job->hosts) {
        EACH_RANK(rank, host) {
            finished += rank->end && rank->end->kind == RANK_END(FINISHED);
            if (host->is_present && rank->has_begun && !rank->end)
                VEC_PUSH(&silences, (double)rank_silence_ns(host, rank, now));
        }
    }
    VEC_SORT(&silences, compare_doubles);
    /* When most have finished, the rest are putting things away. */
    int64_t silence = silences.count > finished ? (int64_t)silences.at[silences.count / 2] : 0;
    VEC_FREE(&silences);
    return MIN(silence, now.steady - job->hosts.stepped_at);
}

static bool is_compiling(const WatchedJob *job, Instant now)
{
    bool any = false;
    EACH_HOST(host, &job->hosts) {
        EACH_RANK(rank, host)
            any |= host->is_present && !rank->end && rank->is_compiling &&
                   rank_silence_ns(host, rank, now) < LONGEST_COMPILE;
    }
    return any;
}

static void describe_group(GString *text, const StackGroup *group, const RankSample *sample,
                           Arena *arena)
{
    const LineShare *place = sample->stacks->place;
    bool is_one = group->count == 1;
    g_string_append_printf(text, " %s", words_for_names(arena, group->traces, group->count));
    if (place)
        g_string_append_printf(text, " %s %s",
                               place->is_waiting ? (is_one ? "waits in" : "wait in")
                                                 : (is_one ? "is in" : "are in"),
                               *place->where     ? words_for_line(arena, place)
                               : group->n_frames ? group->frames[0]
                                                 : "no Python code");
    if (*group->problem)
        g_string_append_printf(text, "%s %s", place ? ", and" : ":", group->problem);
    if (*group->helper)
        g_string_append_printf(text, "; %s", group->helper);
    g_string_append_c(text, '.');
}

/* Those of the culprits, or those of the others. */
static void describe_groups(GString *text, const PodSamples *samples, const StackGroups *groups,
                            const bool *culprits, bool of_culprits, Arena *arena)
{
    size_t described = 0;
    for (size_t group = 0; group < groups->count && described < GROUPS_DESCRIBED; group++) {
        size_t first = groups->first_of[group];
        if (culprits[first] != of_culprits)
            continue;
        describe_group(text, groups->groups[group], &samples->at[first], arena);
        described++;
    }
}

static void name_culprits(Incident *incident, const PodSamples *samples, const bool *culprits,
                          Arena *arena)
{
    const LineShares *lines = samples_lines(samples, arena);
    for (size_t i = 0; i < samples->count; i++) {
        if (!culprits[i])
            continue;
        MESSAGE_APPEND(arena, incident, traces, (char *)samples->at[i].name);
        const LineShare *line = *incident->where ? NULL : groups_line_of(samples, lines, i);
        incident->where = line ? line->where : incident->where;
    }
}

static Incident *explain(const WatchedJob *job, const PodSamples *samples, Instant now,
                         Arena *arena)
{
    int64_t silence_ns = hang_silence_ns(job, now);
    StackGroups groups = groups_make(samples, arena);
    const bool *culprits = groups_find_culprits(samples, &groups, arena);
    Incident *incident = MESSAGE_NEW(arena, podprof__incident);
    incident->kind = INCIDENT_KIND(HANG);
    incident->since_ns = now.wall - silence_ns;
    incident->noticed_ns = job->hang.threshold_passed_ns;
    incident->stacks = groups.groups;
    incident->n_stacks = groups.count;
    name_culprits(incident, samples, culprits, arena);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text,
                    job->hosts.stepped_at ? "No step for %s, since %s."
                                          : "No first step, and no progress for %s, since %s.",
                    words_for_time(arena, (double)silence_ns / MILLISECOND),
                    words_for_moment(arena, incident->since_ns));
    if (groups.count == 1 && samples->count > 1 && !*groups.groups[0]->problem)
        g_string_append(text, " All ranks have the same stack, so none is named; if they wait for "
                              "one another, look at the network and the devices.");
    else if (!incident->n_traces && samples->count > 1)
        g_string_append(text, " The stacks single out no rank.");
    else if (incident->n_traces)
        g_string_append_printf(text, " %s hold%s up the job.",
                               words_for_names(arena, incident->traces, incident->n_traces),
                               incident->n_traces == 1 ? "s" : "");
    if (groups.count == 1)
        incident->where = groups.groups[0]->where;
    describe_groups(text, samples, &groups, culprits, true, arena);
    describe_groups(text, samples, &groups, culprits, false, arena);
    if (*groups.shortfall)
        g_string_append_printf(text, " %s.", groups.shortfall);
    incident->text = arena_strdup(arena, text->str);
    return incident;
}

static bool is_hung(const WatchedJob *job, Instant now)
{
    int64_t threshold = threshold_ns(job);
    return now.steady - MAX(job->hosts.stepped_at, job->hang.excused_until) >= threshold &&
           !job->death.news_at && !journal_find_open(&job->journal, INCIDENT_KIND(DEATH)) &&
           hang_silence_ns(job, now) >= threshold;
}

static void on_sampled(const PodSamples *samples, void *context, Instant now)
{
    WatchedJob *job = context;
    bool is_importing = false;
    for (size_t i = 0; i < samples->count; i++)
        is_importing |= samples->at[i].stacks->is_importing;
    if (is_importing && !job->hosts.stepped_at && hang_silence_ns(job, now) < START_UP_THRESHOLD)
        job->hang.excused_until = now.steady;
    if (!is_hung(job, now))
        return;
    g_autoptr(Arena) arena = arena_new();
    journal_open_incident(&job->journal, explain(job, samples, now, arena));
}

void hang_advance(WatchedJob *job, Instant now)
{
    Incident *open = journal_find_open(&job->journal, INCIDENT_KIND(HANG));
    if (is_compiling(job, now))
        job->hang.excused_until = now.steady;
    if (!open && is_hung(job, now)) {
        if (round_begin(&job->round, ROUND_S, on_sampled, job, now))
            job->hang.threshold_passed_ns = now.wall;
    } else if (open && job->hosts.stepped_at &&
               now.wall - (now.steady - job->hosts.stepped_at) > open->noticed_ns) {
        g_autoptr(Arena) arena = arena_new();
        const char *length =
            words_for_time(arena, (double)(now.wall - open->since_ns) / MILLISECOND);
        journal_clear_incident(
            &job->journal, open,
            arena_printf(arena, "the hang in job %s has cleared, after %s", job->name, length),
            now);
    }
}
