#include "collector/services/watch/slow_lines.h"

#include <math.h>

#include "common/vec.h"

/* Of the lost time, what a line must explain; and of the clearest suspect's, what others must. */
#define PART_OF_LOSS 0.45
#define PART_OF_CLEAREST 0.6
#define LEAST_HELPER_SHARE 0.3
/* A round has at least so many samples, and a difference must be so many standard errors. */
#define SAMPLES 120.0
#define STANDARD_ERRORS 3.5

typedef struct {
    const LinePeers *peers; /* may be NULL */
    const LineShares *past; /* may be NULL */
    double past_scale;      /* a line that takes as long as before has a smaller share now */
} Usual;

GHashTable *slow_lines_make_baseline(const PodSamples *samples, Arena *arena)
{
    GHashTable *baseline = g_hash_table_new(g_str_hash, g_str_equal);
    for (const RankSample *sample = samples->at; sample < samples->at + samples->count; sample++) {
        if (sample->fate != RANK_SAMPLED)
            continue;
        LineShares *lines = arena_array(arena, LineShares, 1);
        lines->at = arena_array(arena, LineShare *, sample->stacks->n_lines);
        for (; lines->count < sample->stacks->n_lines; lines->count++)
            lines->at[lines->count] = message_clone(arena, sample->stacks->lines[lines->count]);
        g_hash_table_insert(baseline, arena_strdup(arena, sample->name), lines);
    }
    return baseline;
}

static double usual_share(const LineShare *line, const void *context)
{
    const Usual *usual = context;
    double of_peers = usual->peers ? line_share_among_peers(line, usual->peers) : 0;
    double of_past = usual->past ? line_shares_find(*usual->past, line) * usual->past_scale : 0;
    return MAX(of_peers, of_past);
}

static bool is_clear(LineExcess excess, double lost_share)
{
    if (!excess.line)
        return false;
    double between = CLAMP(MIN(excess.line->share, 1) - excess.share / 2, 0.05, 0.95);
    return excess.share >= PART_OF_LOSS * lost_share &&
           excess.share >= STANDARD_ERRORS * sqrt(between * (1 - between) / SAMPLES);
}

static int clearest_first(const void *left, const void *right)
{
    const Suspect *a = left, *b = right;
    return COMPARE(b->excess, a->excess) ?: strcmp(a->name, b->name);
}

/* The line that more than half of `ranks` have, if there is one: Boyer and Moore's vote. */
static Suspect find_common(const Suspect *all, size_t count, size_t ranks)
{
    Suspect common = {0};
    size_t votes = 0;
    for (size_t i = 0; i < count; i++) {
        common.line = votes ? common.line : all[i].line;
        votes += g_str_equal(all[i].line->where, common.line->where) ? 1 : -1;
    }
    votes = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_same = g_str_equal(all[i].line->where, common.line->where);
        votes += is_same;
        common.excess += is_same ? all[i].excess : 0;
    }
    return 2 * votes > ranks ? (Suspect){NULL, common.line, common.excess / (double)votes}
                             : (Suspect){0};
}

static LineExcess find_new_helper(LineShares lines, const Usual *usual)
{
    LineExcess best = {NULL, LEAST_HELPER_SHARE};
    for (size_t i = 0; i < lines.count; i++) {
        double excess = lines.at[i]->share - usual_share(lines.at[i], usual);
        if (*lines.at[i]->helper && excess > best.share)
            best = (LineExcess){lines.at[i], excess};
    }
    return best;
}

static Suspect suspect_of(const char *name, LineExcess excess, Arena *arena)
{
    return (Suspect){arena_strdup(arena, name), message_clone(arena, excess.line), excess.share};
}

Suspects *slow_lines_find(const PodSamples *samples, GHashTable *baseline, double lost_share,
                          Arena *arena)
{
    PodSamples sampled = {arena_array(arena, RankSample, samples->count)};
    for (size_t i = 0; i < samples->count; i++) {
        if (samples->at[i].fate == RANK_SAMPLED)
            sampled.at[sampled.count++] = samples->at[i];
    }
    const LineShares *lines = samples_lines(&sampled, arena);
    Suspects *suspects = arena_array(arena, Suspects, 1);
    *suspects = (Suspects){arena_array(arena, Suspect, sampled.count),
                           .ranks_sampled = sampled.count, .shortfall = ""};
    suspects->helpers = arena_array(arena, Suspect, sampled.count);
    Suspect *changed = arena_array(arena, Suspect, sampled.count);
    size_t changed_count = 0;
    for (size_t i = 0; i < sampled.count; i++) {
        const char *name = sampled.at[i].name;
        Usual usual = {&(LinePeers){lines, sampled.count, i},
                       baseline ? g_hash_table_lookup(baseline, name) : NULL, 1 - lost_share};
        LineExcess excess = line_shares_excess(lines[i], usual_share, &usual);
        if (is_clear(excess, lost_share))
            suspects->at[suspects->count++] = suspect_of(name, excess, arena);
        /* A helper that rests at one line has the same share at any pace. */
        excess = find_new_helper(lines[i], &(Usual){usual.peers, usual.past, 1});
        if (usual.past && excess.line)
            suspects->helpers[suspects->helper_count++] = suspect_of(name, excess, arena);
        usual.peers = NULL;
        excess = line_shares_excess(lines[i], usual_share, &usual);
        if (usual.past && is_clear(excess, lost_share))
            changed[changed_count++] = suspect_of(name, excess, arena);
    }
    SORT(suspects->at, suspects->count, clearest_first);
    while (suspects->count &&
           suspects->at[suspects->count - 1].excess < PART_OF_CLEAREST * suspects->at[0].excess)
        suspects->count--;
    suspects->common = find_common(changed, changed_count, sampled.count);
    return suspects;
}
