#include "collector/services/watch/status.h"

#include "collector/services/watch/groups.h"
#include "collector/services/watch/hang.h"

enum { SLOWEST_SHOWN = 16, POINTS_SHOWN = 240, ROUND_S = 1 };

typedef struct {
    const WatchedHost *host;
    const RankState *rank;
    double own_ms;
} RankCost;

double status_step_ms(const WatchedJob *job)
{
    const WatchedHost *first = job->hosts.first;
    const Podprof__StepParts *parts =
        first && first->digest->n_ranks ? first->digest->ranks[0]->recent : NULL;
    return pace_recent_ms(&job->slowdown.pace, 0)
               ?: parts ? MAX(parts->step_ms - parts->compile_ms, 0)
                        : 0;
}

static int slowest_first(const void *left, const void *right)
{
    const RankCost *a = left, *b = right;
    return COMPARE(b->own_ms, a->own_ms) ?: COMPARE(a->rank->rank, b->rank->rank);
}

static void add_ranks(const WatchedJob *job, Podprof__JobStatus *status, Arena *arena)
{
    VEC(RankCost) costs = {0};
    EACH_HOST(host, &job->hosts) {
        EACH_RANK(rank, host) {
            status->world_size = MAX(status->world_size, rank->world_size);
            status->steps = MAX(status->steps, rank->steps);
            double own_ms = rank->recent ? rank->recent->step_ms - rank->recent->waiting_ms : 0;
            if (host->is_present && !rank->end)
                VEC_PUSH(&costs, (RankCost){host, rank, own_ms});
        }
    }
    status->ranks = costs.count;
    VEC_SORT(&costs, slowest_first);
    for (size_t i = 0; i < MIN(costs.count, SLOWEST_SHOWN); i++) {
        RankState *copy = arena_copy(arena, costs.at[i].rank, sizeof *copy);
        copy->name = rank_full_name(arena, costs.at[i].host, costs.at[i].rank);
        MESSAGE_APPEND(arena, status, slowest, copy);
    }
    VEC_FREE(&costs);
}

Podprof__JobStatus *status_of(const WatchedJob *job, Arena *arena, Instant now)
{
    Podprof__JobStatus *status = MESSAGE_NEW(arena, podprof__job_status);
    const Incident *slowdown = journal_find_open(&job->journal, INCIDENT_KIND(SLOWDOWN));
    status->job = job->name;
    status->step_time_ms = status_step_ms(job);
    status->usual_step_time_ms =
        slowdown ? slowdown->usual_step_time_ms : pace_usual_ms(&job->slowdown.pace);
    status->silent_ms = hang_silence_ns(job, now) / MILLISECOND;
    add_ranks(job, status, arena);
    status->n_history = history_copy(&job->journal.history, POINTS_SHOWN, arena, &status->history);
    const Podprof__IncidentList *incidents = job->journal.incidents;
    for (size_t i = 0; i < incidents->n_incidents; i++) {
        if (!incidents->incidents[i]->cleared_ns)
            MESSAGE_APPEND(arena, status, open_incidents, incidents->incidents[i]);
    }
    return status;
}

Podprof__PodStacks *status_ask_stacks(WatchedJob *job, int64_t asked_at)
{
    AskedStacks *asked = &job->asked;
    asked->asked_at = MAX(asked->asked_at, asked_at);
    return asked->read_at >= asked_at ? asked->stacks : NULL;
}

static void on_sampled(const PodSamples *samples, void *context, G_GNUC_UNUSED Instant now)
{
    WatchedJob *job = context;
    AskedStacks *asked = &job->asked;
    g_autoptr(Arena) arena = arena_new();
    StackGroups groups = groups_make(samples, arena);
    Podprof__PodStacks stacks = PODPROF__POD_STACKS__INIT;
    stacks.format = WATCH_FORMAT;
    stacks.job = job->name;
    stacks.groups = groups.groups;
    stacks.n_groups = groups.count;
    stacks.shortfall = (char *)groups.shortfall;
    arena_free(asked->arena);
    asked->arena = arena_new();
    asked->stacks = message_clone(asked->arena, &stacks);
    asked->read_at = samples->begun_at;
}

void status_advance(WatchedJob *job, Instant now)
{
    if (job->asked.asked_at > job->asked.read_at)
        round_begin(&job->round, ROUND_S, on_sampled, job, now);
}
