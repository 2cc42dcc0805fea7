#include "collector/services/watch/round.h"

#include "collector/services/watch/words.h"
#include "common/text.h"

#define ALLOWANCE (10 * SECOND)
/* A host that fell silent this near to the last step may be why there was no other. */
#define SAME_MOMENT (5 * SECOND)

enum { MOST_ABSENT_RANKS = 1 << 16 };

typedef VEC(RankSample) SampleList;

bool round_begin(Round *round, unsigned seconds, RoundDone *done, void *context, Instant now)
{
    if (round->id)
        return false;
    *round = (Round){
        .id = now.wall,
        .seconds = seconds,
        .begun_at = now.steady,
        .arena = arena_new(),
        .answered = g_hash_table_new(g_str_hash, g_str_equal),
        .stacks = g_hash_table_new(g_str_hash, g_str_equal),
        .done = done,
        .context = context,
    };
    return true;
}

void round_clear(Round *round)
{
    if (!round->id)
        return;
    g_hash_table_unref(round->answered);
    g_hash_table_unref(round->stacks);
    arena_free(round->arena);
    *round = (Round){0};
}

bool round_awaits(const Round *round, const WatchedHost *host)
{
    return round->id && host->is_present && host_has_running_rank(host) &&
           !g_hash_table_contains(round->answered, host->address.name);
}

void round_take_digest(Round *round, const WatchedHost *host)
{
    const Digest *digest = host->digest;
    if (!round_awaits(round, host) || digest->round != round->id || !digest->n_stacks)
        return;
    g_hash_table_add(round->answered, arena_strdup(round->arena, host->address.name));
    for (size_t i = 0; i < digest->n_stacks; i++)
        g_hash_table_insert(
            round->stacks,
            arena_join(round->arena, host->address.name, "_", digest->stacks[i]->name),
            message_clone(round->arena, digest->stacks[i]));
}

static RankSample without_stack(Arena *arena, RankSample sample, RankFate fate, const char *problem)
{
    RankStacks *stacks = MESSAGE_NEW(arena, podprof__rank_stacks);
    stacks->problem = (char *)problem;
    return (RankSample){sample.name, fate, stacks, sample.state};
}

static RankSample sample_of(const Round *round, const WatchedHosts *hosts, const WatchedHost *host,
                            const RankState *rank)
{
    Arena *arena = round->arena;
    RankSample sample = {rank_full_name(arena, host, rank), .state = rank};
    sample.stacks = g_hash_table_lookup(round->stacks, sample.name);
    if (rank->end)
        return without_stack(arena, sample, RANK_ENDED,
                             arena_join(arena, "it ", words_for_end(arena, rank->end), ""));
    if (sample.stacks) {
        sample.fate = sample.stacks->place ? RANK_SAMPLED : RANK_UNREAD;
        return sample;
    }
    int64_t step_ns = rank->recent ? (int64_t)(rank->recent->step_ms * MILLISECOND) : 0;
    if (!host->is_present && !host->has_left &&
        ABS(host->heard.steady - hosts->stepped_at) < SAME_MOMENT + 2 * step_ns &&
        round->begun_at - hosts->stepped_at > SAME_MOMENT)
        return without_stack(arena, sample, RANK_HOST_LOST,
                             "its host fell silent when the steps stopped");
    return without_stack(arena, sample, RANK_UNREAD, "its worker does not answer");
}

static void add_absent_ranks(Arena *arena, SampleList *list)
{
    uint32_t world_size = 0;
    VEC_EACH(sample, list)
        world_size = MAX(world_size, MIN(sample->state->world_size, MOST_ABSENT_RANKS));
    bool *is_known = arena_array(arena, bool, world_size + 1);
    VEC_EACH(sample, list)
        is_known[MIN(sample->state->rank, world_size)] = true;
    /* Ranks that have yet to join may not know their numbers. */
    size_t missing = world_size - MIN(list->count, world_size);
    for (uint32_t number = 0; number < world_size && missing; number++) {
        if (is_known[number])
            continue;
        RankState *state = MESSAGE_NEW(arena, podprof__rank_state);
        state->rank = number;
        RankSample sample = {arena_printf(arena, "rank%u", number), .state = state};
        VEC_PUSH(list, without_stack(arena, sample, RANK_ABSENT, "no host has reported it"));
        missing--;
    }
}

static int by_rank(const void *left, const void *right)
{
    const RankSample *a = left, *b = right;
    return COMPARE(a->state->rank, b->state->rank) ?: text_compare_natural(a->name, b->name);
}

void round_advance(Round *round, const WatchedHosts *hosts, Instant now)
{
    if (!round->id)
        return;
    EACH_HOST(host, hosts) {
        if (round_awaits(round, host) &&
            now.steady < round->begun_at + round->seconds * SECOND + ALLOWANCE)
            return;
    }
    SampleList list = {0};
    EACH_HOST(host, hosts) {
        EACH_RANK(rank, host)
            VEC_PUSH(&list, sample_of(round, hosts, host, rank));
    }
    add_absent_ranks(round->arena, &list);
    VEC_SORT(&list, by_rank);
    round->done(&(PodSamples){list.at, list.count, round->begun_at}, round->context, now);
    VEC_FREE(&list);
    round_clear(round);
}
