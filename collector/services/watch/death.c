#include "collector/services/watch/death.h"

#include <signal.h>

#include "collector/services/watch/words.h"
#include "common/text.h"

/* News of the first death may come after that of its followers. */
#define SETTLE_TIME (1500 * MILLISECOND)
#define LONGEST_SETTLE_TIME (10 * SECOND)
/* A host that fell silent this near to the last step may be why there was no other. */
#define SAME_MOMENT (5 * SECOND)
/* Ends that were not announced are timed no better than this. */
#define TIMING_ERROR SECOND
/* How soon peers fail once a rank has gone. */
#define FOLLOWING_TIME (120 * SECOND)
#define SURVIVAL_TIME (30 * SECOND)

typedef struct {
    const WatchedHost *host;
    const RankState *rank; /* NULL for none */
    int64_t at_ns;
} Death;

typedef struct {
    size_t ranks, failed, told_to_stop, finished;
    Death first, first_unannounced, first_finished;
} Deaths;

static Death death_of(const WatchedHost *host, const RankState *rank)
{
    return (Death){host, rank, host_corrected_ns(host, rank->end->at_ns)};
}

static bool is_new(const WatchedJob *job, const WatchedHost *host, const RankState *rank)
{
    return rank->end && rank->has_begun && death_of(host, rank).at_ns > job->death.settled_ns;
}

static bool was_told_to_stop(const RankState *rank)
{
    int number = rank->end->number;
    return rank->end->kind == RANK_END(SIGNAL) &&
           (number == SIGTERM || number == SIGINT || number == SIGHUP);
}

void death_take_digest(WatchedJob *job, const WatchedHost *host, Instant now)
{
    if (job->death.news_at || journal_find_open(&job->journal, INCIDENT_KIND(DEATH)))
        return;
    EACH_RANK(rank, host) {
        if (is_new(job, host, rank) && rank->end->kind != RANK_END(FINISHED))
            job->death.news_at = now.steady;
    }
}

static void keep_earlier(Death *kept, Death other)
{
    if (!kept->rank || other.at_ns < kept->at_ns)
        *kept = other;
}

static Deaths count_deaths(const WatchedJob *job)
{
    Deaths deaths = {0};
    EACH_HOST(host, &job->hosts) {
        EACH_RANK(rank, host) {
            deaths.ranks++;
            if (!is_new(job, host, rank))
                continue;
            bool has_finished = rank->end->kind == RANK_END(FINISHED);
            deaths.finished += has_finished;
            deaths.failed += !has_finished;
            deaths.told_to_stop += was_told_to_stop(rank);
            keep_earlier(has_finished ? &deaths.first_finished : &deaths.first,
                         death_of(host, rank));
            if (!has_finished && !was_told_to_stop(rank) && rank->end->kind != RANK_END(EXCEPTION))
                keep_earlier(&deaths.first_unannounced, death_of(host, rank));
        }
    }
    return deaths;
}

/* None if the job as a whole was told to stop. */
static Death find_first(const Deaths *deaths)
{
    const Death *first = &deaths->first, *finished = &deaths->first_finished;
    /* A launcher stops the others as soon as one has died. */
    if (was_told_to_stop(first->rank) && deaths->first_unannounced.rank &&
        deaths->first_unannounced.at_ns < first->at_ns + TIMING_ERROR)
        return deaths->first_unannounced;
    if (was_told_to_stop(first->rank) &&
        (deaths->told_to_stop == deaths->failed || 2 * deaths->told_to_stop > deaths->ranks))
        return (Death){0};
    /* One that runs out of data leaves with code 0, and its peers fail in their next collective. */
    if (finished->rank && deaths->finished <= deaths->failed && finished->at_ns < first->at_ns &&
        first->at_ns - finished->at_ns < FOLLOWING_TIME &&
        first->rank->end->kind != RANK_END(EXIT_CODE) && (deaths->failed > 1 || deaths->ranks > 2))
        return *finished;
    return *first;
}

/* A host that fell silent, with its ranks running, shortly before the first death that is known. */
static const WatchedHost *find_lost_host(const WatchedJob *job, Death first)
{
    EACH_HOST(host, &job->hosts) {
        if (!host->is_present && !host->has_left && host_has_running_rank(host) &&
            host->heard.wall < first.at_ns &&
            ABS(host->heard.steady - job->hosts.stepped_at) < SAME_MOMENT)
            return host;
    }
    return NULL;
}

static size_t count_alike(const WatchedJob *job, const Podprof__RankEnd *end)
{
    size_t count = 0;
    EACH_HOST(host, &job->hosts) {
        EACH_RANK(rank, host)
            count += rank->end && rank->end->kind == end->kind &&
                     rank->end->number == end->number && g_str_equal(rank->end->where, end->where);
    }
    return count;
}

static Incident *explain(const WatchedJob *job, const Deaths *deaths, Death first, Arena *arena)
{
    Incident *incident = MESSAGE_NEW(arena, podprof__incident);
    incident->kind = INCIDENT_KIND(DEATH);
    const Podprof__RankEnd *end = first.rank->end;
    const char *name = rank_full_name(arena, first.host, first.rank);
    const char *moment = words_for_moment(arena, first.at_ns), *how = words_for_end(arena, end);
    const WatchedHost *lost = end->number == SIGKILL ? NULL : find_lost_host(job, first);
    incident->since_ns = lost ? lost->heard.wall : first.at_ns;
    if (lost) {
        EACH_RANK(rank, lost)
            MESSAGE_APPEND(arena, incident, traces, rank_full_name(arena, lost, rank));
        incident->text = arena_printf(
            arena, "The host %s fell silent at %s, when the steps stopped. Then, at %s, %s %s.",
            lost->address.name, words_for_moment(arena, lost->heard.wall), moment, name, how);
        return incident;
    }
    incident->where = end->where;
    size_t others = deaths->failed - (end->kind != RANK_END(FINISHED));
    if (deaths->ranks > 1 && count_alike(job, end) == deaths->ranks) {
        incident->text =
            arena_printf(arena, "All %zu ranks ended alike, so none is named. At %s, %s %s.",
                         deaths->ranks, moment, name, how);
        return incident;
    }
    MESSAGE_APPEND(arena, incident, traces, (char *)name);
    incident->text = arena_printf(
        arena, "At %s, after %" G_GINT64_FORMAT " step%s, %s %s.%s%s", moment, first.rank->steps,
        plural(first.rank->steps), name, how,
        others ? arena_printf(arena, " %zu other rank%s failed after it.", others, plural(others))
               : "",
        end->kind == RANK_END(SIGNAL) && end->number == SIGKILL
            ? " If nobody killed it, look for the out-of-memory killer in its host's kernel log."
            : "");
    return incident;
}

static bool has_settled(const WatchedJob *job, Instant now)
{
    int64_t news_at = job->death.news_at;
    bool all_have_spoken = true;
    EACH_HOST(host, &job->hosts) {
        EACH_RANK(rank, host)
            all_have_spoken &= !host->is_present || !rank->end || !rank->end->may_change;
    }
    EACH_HOST(host, &job->hosts)
        all_have_spoken &=
            !host->is_present || host->heard.steady >= news_at || !host_has_running_rank(host);
    return now.steady - news_at >= (all_have_spoken ? SETTLE_TIME : LONGEST_SETTLE_TIME);
}

/* The job has been started again, or goes on without the dead. */
static void look_for_recovery(WatchedJob *job, Incident *open, Instant now)
{
    int64_t restarted_ns = NEVER;
    EACH_HOST(host, &job->hosts) {
        EACH_RANK(rank, host) {
            int64_t started_ns = host_corrected_ns(host, rank->started_ns);
            if (started_ns > open->since_ns + TIMING_ERROR / 10 && rank->has_begun)
                restarted_ns = MIN(restarted_ns, started_ns);
        }
    }
    bool survives = job->hosts.stepped_at && now.wall - (now.steady - job->hosts.stepped_at) >
                                                 open->noticed_ns + SURVIVAL_TIME;
    if (restarted_ns == NEVER && !survives)
        return;
    job->death.settled_ns = MIN(restarted_ns, now.wall);
    job->hang.excused_until = now.steady;
    journal_clear_incident(&job->journal, open, NULL, now);
}

void death_advance(WatchedJob *job, Instant now)
{
    Incident *open = journal_find_open(&job->journal, INCIDENT_KIND(DEATH));
    if (open) {
        job->death.news_at = 0;
        look_for_recovery(job, open, now);
    }
    if (!job->death.news_at || !has_settled(job, now))
        return;
    Deaths deaths = count_deaths(job);
    Death first = deaths.failed ? find_first(&deaths) : (Death){0};
    job->death.news_at = 0;
    if (!first.rank) {
        job->death.settled_ns = now.wall;
        return;
    }
    g_autoptr(Arena) arena = arena_new();
    Incident *incident = explain(job, &deaths, first, arena);
    incident->noticed_ns = now.wall;
    journal_open_incident(&job->journal, incident);
}
