#include "collector/services/watch/groups.h"

#include "common/vec.h"

/* Each takes a comparison with peers, and nobody reads more. */
enum { GROUPS_WITH_HELPERS = 256 };

const LineShare *groups_line_of(const PodSamples *samples, const LineShares *lines, size_t position)
{
    const LineShare *place = samples->at[position].stacks->place, *helper = NULL;
    const LinePeers peers = {lines, samples->count, position};
    double most = 0.5;
    for (size_t i = 0;
         place && place->is_in_library && !place->is_waiting && i < lines[position].count; i++) {
        const LineShare *line = lines[position].at[i];
        double excess = *line->helper ? line->share - line_share_among_peers(line, &peers) : 0;
        if (excess > most) {
            most = excess;
            helper = line;
        }
    }
    return helper ?: place;
}

static StackGroup *group_new(const RankStacks *stacks, Arena *arena)
{
    StackGroup *group = MESSAGE_NEW(arena, podprof__stack_group);
    group->frames = stacks->frames;
    group->n_frames = stacks->n_frames;
    group->problem = stacks->is_stopped ? "it is stopped" : stacks->problem;
    if (stacks->place) {
        group->where = stacks->place->where;
        group->is_waiting = stacks->place->is_waiting;
    }
    return group;
}

typedef struct {
    StackGroup *group;
    size_t first; /* the position of its first rank */
    size_t place; /* in the order of size */
} Entry;

static int largest_first(const void *left, const void *right)
{
    const Entry *a = *(Entry *const *)left, *b = *(Entry *const *)right;
    return COMPARE(b->group->count, a->group->count) ?: COMPARE(a->first, b->first);
}

static void note_helpers(const PodSamples *samples, Entry *const *entries, size_t count,
                         Arena *arena)
{
    const LineShares *lines = samples_lines(samples, arena);
    for (size_t i = 0; i < MIN(count, GROUPS_WITH_HELPERS); i++) {
        const LineShare *line = groups_line_of(samples, lines, entries[i]->first);
        if (line && *line->helper)
            entries[i]->group->helper = arena_printf(arena, "its %s is in %s (%s)", line->helper,
                                                     line->function, line->where);
    }
}

StackGroups groups_make(const PodSamples *samples, Arena *arena)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    Entry **entries = arena_array(arena, Entry *, samples->count);
    Entry **entry_of = arena_array(arena, Entry *, samples->count);
    StackGroups result = {.group_of = arena_array(arena, size_t, samples->count), .shortfall = ""};
    for (size_t i = 0; i < samples->count; i++) {
        const RankStacks *stacks = samples->at[i].stacks;
        char *key = arena_printf(arena, "%" G_GINT64_MODIFIER "x %d %d %s", stacks->path,
                                 stacks->place && stacks->place->is_waiting, stacks->is_stopped,
                                 stacks->problem);
        Entry *entry = g_hash_table_lookup(by_key, key);
        if (!entry) {
            entry = entries[result.count++] = arena_array(arena, Entry, 1);
            *entry = (Entry){group_new(stacks, arena), i};
            g_hash_table_insert(by_key, key, entry);
        }
        entry_of[i] = entry;
        entry->group->count++;
        MESSAGE_APPEND(arena, entry->group, traces, (char *)samples->at[i].name);
        result.shortfall = *result.shortfall ? result.shortfall : stacks->shortfall;
    }
    SORT(entries, result.count, largest_first);
    note_helpers(samples, entries, result.count, arena);
    result.groups = arena_array(arena, StackGroup *, result.count);
    result.first_of = arena_array(arena, size_t, result.count);
    for (size_t i = 0; i < result.count; i++) {
        result.first_of[i] = entries[i]->first;
        entries[i]->place = i;
        result.groups[i] = entries[i]->group;
    }
    for (size_t i = 0; i < samples->count; i++)
        result.group_of[i] = entry_of[i]->place;
    return result;
}

typedef bool RankTest(const RankSample *sample);

static size_t mark(const PodSamples *samples, RankTest *test, bool *marks)
{
    size_t count = 0;
    for (size_t i = 0; i < samples->count; i++)
        count += marks[i] = test(&samples->at[i]);
    return count;
}

static bool cannot_run(const RankSample *sample)
{
    return sample->stacks->is_stopped || sample->fate == RANK_ENDED ||
           sample->fate == RANK_HOST_LOST;
}

static bool is_absent(const RankSample *sample)
{
    return sample->fate == RANK_ABSENT;
}

/* Without py-spy, that is how a rank that keeps the GIL shows. */
static bool agent_is_silent(const RankSample *sample)
{
    return sample->fate == RANK_UNREAD && *sample->stacks->shortfall;
}

static bool is_waiting(const RankSample *sample)
{
    return sample->fate == RANK_SAMPLED && sample->stacks->place->is_waiting;
}

static bool is_elsewhere(const RankSample *sample)
{
    return sample->fate == RANK_SAMPLED && !is_waiting(sample);
}

/* A rank may also wait for its peers in a call that is not known as a wait, such as a launch when
 * the queue is full. It has then gone further than the one that it waits for. */
static bool are_surely_behind(const PodSamples *samples)
{
    int64_t furthest = 0, least_of_waiting = INT64_MAX;
    for (const RankSample *sample = samples->at; sample < samples->at + samples->count; sample++) {
        if (is_waiting(sample))
            least_of_waiting = MIN(least_of_waiting, sample->state->steps);
        else if (is_elsewhere(sample))
            furthest = MAX(furthest, sample->state->steps);
    }
    return furthest <= least_of_waiting;
}

/* Marks the sampled ranks outside the group that holds most of them. */
static size_t mark_odd_ones(const PodSamples *samples, const StackGroups *groups, size_t sampled,
                            bool *marks)
{
    size_t usual = SIZE_MAX, count = 0;
    for (size_t i = 0; i < samples->count; i++) {
        if (samples->at[i].fate == RANK_SAMPLED)
            usual = MIN(usual, groups->group_of[i]);
    }
    bool has_majority = sampled && 2 * (size_t)groups->groups[usual]->count > sampled;
    for (size_t i = 0; i < samples->count; i++)
        count += marks[i] =
            has_majority && samples->at[i].fate == RANK_SAMPLED && groups->group_of[i] != usual;
    return count;
}

bool *groups_find_culprits(const PodSamples *samples, const StackGroups *groups, Arena *arena)
{
    bool *marks = arena_array(arena, bool, samples->count);
    size_t waiting = mark(samples, is_waiting, marks);
    size_t sampled = waiting + mark(samples, is_elsewhere, marks), elsewhere = sampled - waiting;
    size_t halted = mark(samples, cannot_run, marks);
    if (halted && halted < samples->count)
        return marks;
    if (sampled && mark(samples, agent_is_silent, marks))
        return marks;
    if (waiting && elsewhere && (elsewhere < waiting || are_surely_behind(samples))) {
        mark(samples, is_elsewhere, marks);
        return marks;
    }
    if (mark_odd_ones(samples, groups, sampled, marks))
        return marks;
    /* Once the job has stepped, such a rank only lacks podprof. */
    bool has_stepped = false;
    for (size_t i = 0; i < samples->count; i++)
        has_stepped |= samples->at[i].state->steps > 0;
    if (!has_stepped)
        mark(samples, is_absent, marks);
    return marks;
}
