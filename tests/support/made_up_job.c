#include "tests/support/made_up_job.h"

#include <math.h>
#include <signal.h>

#define PEERS_FOLLOW_AFTER (300 * MILLISECOND)

enum { LIBRARY_FRAMES = 14 };

double made_up_noise(GRand *random, double deviation)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    return MAX(1 + deviation * radius * cos(2 * G_PI * g_rand_double(random)), 0.1);
}

static double steady_step_ms(MadeUpJob *job, G_GNUC_UNUSED int64_t step)
{
    return 500 * made_up_noise(job->random, 0.02);
}

void made_up_job_init(MadeUpJob *job, unsigned world_size, uint32_t seed, Instant now)
{
    *job = (MadeUpJob){PODPROF__WATCH_SETTINGS__INIT,
                       world_size,
                       .step_ms = steady_step_ms,
                       .hang_ns = 1000000 * SECOND,
                       .started = now,
                       .random = g_rand_new_with_seed(seed),
                       .step_ends = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    job->settings.watch = true;
}

void made_up_job_clear(MadeUpJob *job)
{
    g_rand_free(job->random);
    g_array_unref(job->step_ends);
}

static int64_t end_of(const MadeUpJob *job, int64_t step)
{
    return step < 0 ? job->started.steady : g_array_index(job->step_ends, int64_t, step);
}

static int64_t wall_of(const MadeUpJob *job, int64_t steady)
{
    return steady - job->started.steady + job->started.wall;
}

int64_t made_up_fault_ns(const MadeUpJob *job)
{
    return wall_of(job, end_of(job, job->fault_step - 1));
}

int64_t made_up_steps_by(const MadeUpJob *job, int64_t wall_ns)
{
    int64_t steps = job->step_ends->len;
    while (steps && wall_of(job, end_of(job, steps - 1)) > wall_ns)
        steps--;
    return steps;
}

static int64_t steps_until(MadeUpJob *job, int64_t now)
{
    for (int64_t step; step = job->step_ends->len, end_of(job, step - 1) <= now;) {
        bool is_slow = job->fault == FAULT_SLOWDOWN && step >= job->fault_step;
        bool stops = job->fault && job->fault != FAULT_SLOWDOWN && step == job->fault_step;
        int64_t end =
            end_of(job, step - 1) + (stops ? job->hang_ns : 0) +
            (int64_t)(job->step_ms(job, step) * (is_slow ? 1 + job->slowdown : 1) * MILLISECOND);
        g_array_append_val(job->step_ends, end);
    }
    return made_up_steps_by(job, wall_of(job, now));
}

static Podprof__RankEnd *end_of_rank(const MadeUpJob *job, unsigned rank, int64_t now, Arena *arena)
{
    int64_t at = end_of(job, job->fault_step - 1) + (rank == job->culprit ? 0 : PEERS_FOLLOW_AFTER);
    if (now < at)
        return NULL;
    Podprof__RankEnd *end = MESSAGE_NEW(arena, podprof__rank_end);
    end->at_ns = wall_of(job, at);
    end->kind = rank == job->culprit ? RANK_END(SIGNAL) : RANK_END(EXCEPTION);
    end->number = rank == job->culprit ? SIGSEGV : 0;
    return end;
}

static void describe_ranks(void *io, bool take_steps, Arena *arena, Digest *digest)
{
    MadeUpHost *host = io;
    MadeUpJob *job = host->job;
    int64_t steps = steps_until(job, host->now);
    for (unsigned rank = host->first_rank; rank < host->first_rank + host->ranks; rank++) {
        RankState *state = MESSAGE_ADD(arena, digest, ranks, podprof__rank_state);
        state->name = arena_printf(arena, "rank%u", rank);
        state->rank = rank;
        state->world_size = job->world_size;
        state->started_ns = job->started.wall;
        state->has_begun = true;
        state->steps = steps;
        state->silent_ms = (host->now - end_of(job, steps - 1)) / MILLISECOND;
        state->recent = MESSAGE_NEW(arena, podprof__step_parts);
        state->recent->step_ms = state->recent->cpu_ms = 500;
        if (job->fault == FAULT_DEATH && steps >= job->fault_step)
            state->end = end_of_rank(job, rank, host->now, arena);
    }
    for (; take_steps && host->steps_sent < steps; host->steps_sent++)
        MESSAGE_APPEND(arena, digest, steps_ms,
                       (float)(end_of(job, host->steps_sent) - end_of(job, host->steps_sent - 1)) /
                           MILLISECOND);
}

static LineShare *add_line(RankStacks *stacks, char *where, double share, bool is_waiting,
                           Arena *arena)
{
    LineShare *line = MESSAGE_ADD(arena, stacks, lines, podprof__line_share);
    line->where = where;
    line->function = "train";
    line->share = share;
    line->is_waiting = is_waiting;
    return line;
}

RankStacks *made_up_stacks(const MadeUpJob *job, unsigned rank, bool has_struck, Arena *arena)
{
    double lost = !has_struck || rank != job->culprit ? 0
                  : job->fault == FAULT_SLOWDOWN      ? job->slowdown / (1 + job->slowdown)
                                                      : 1;
    RankStacks *stacks = MESSAGE_NEW(arena, podprof__rank_stacks);
    stacks->name = arena_printf(arena, "rank%u", rank);
    if (lost < 1)
        stacks->place = add_line(stacks, "train.py:40", 1 - lost, true, arena);
    if (lost > 0) {
        LineShare *line = add_line(stacks, MADE_UP_CULPRIT_LINE, lost, false, arena);
        stacks->place = stacks->place ?: line;
    }
    stacks->path = g_str_hash(stacks->place->where);
    for (int i = 0; i < LIBRARY_FRAMES; i++)
        MESSAGE_APPEND(
            arena, stacks, frames,
            arena_printf(arena,
                         "call (/opt/venv/lib/python3.12/site-packages/framework/core.py:%d)", i));
    MESSAGE_APPEND(arena, stacks, frames, arena_printf(arena, "train (%s)", stacks->place->where));
    return stacks;
}

static void sample(void *io, unsigned seconds)
{
    MadeUpHost *host = io;
    host->sampled_at = host->now + seconds * SECOND;
}

static void announce(void *io, const Podprof__Notice *notice)
{
    MadeUpHost *host = io;
    if (host->log)
        g_ptr_array_add(host->log, g_strdup(notice->text));
}

static void note_timed_capture(G_GNUC_UNUSED void *io)
{
}

static bool is_announcing(G_GNUC_UNUSED void *io)
{
    return false;
}

void made_up_host_attach(MadeUpHost *host, Worker *worker, int64_t now)
{
    static const WatcherIo io = {describe_ranks, sample, announce, note_timed_capture,
                                 is_announcing};
    host->now = now;
    host->sampled_at = NEVER;
    host->steps_sent = steps_until(host->job, now);
    host->watcher = watcher_new(worker, &host->job->settings, &io, host);
}

void made_up_host_advance(MadeUpHost *host, int64_t now)
{
    host->now = now;
    if (now < host->sampled_at)
        return;
    host->sampled_at = NEVER;
    g_autoptr(Arena) arena = arena_new();
    bool has_struck = host->job->fault && steps_until(host->job, now) >= host->job->fault_step;
    RankStacks **stacks = arena_array(arena, RankStacks *, host->ranks);
    for (unsigned i = 0; i < host->ranks; i++)
        stacks[i] = made_up_stacks(host->job, host->first_rank + i, has_struck, arena);
    watcher_sampled(host->watcher, stacks, host->ranks);
}
