#include "merge/verdict/matches.h"

#include "proto/message.h"

#define PS_PER_MS 1e9
enum { UNEVEN_LAUNCHES_LISTED = 5 };

typedef struct {
    const Meeting *meeting;
    Participant least, most;
} Spread;

static const Podprof__Profile *profile_of(const Pod *pod, uint32_t core)
{
    return pod->traces.at[pod->cores.at[core].trace].profile;
}

static char *longest_op(const Podprof__Profile *profile, Podprof__Launch *const *launches,
                        size_t count)
{
    g_autofree double *total_ps = g_new0(double, profile->n_collective_names + 1);
    uint32_t longest = INDEX_NONE;
    for (size_t i = 0; i < count; i++) {
        for (size_t op = 0; op < launches[i]->n_names; op++) {
            uint32_t name = launches[i]->names[op];
            total_ps[name] += launches[i]->total_ps[op];
            if (longest == INDEX_NONE || total_ps[name] > total_ps[longest])
                longest = name;
        }
    }
    return longest == INDEX_NONE ? "" : profile->collective_names[longest];
}

static Spread spread_of(const Pod *pod, const Meeting *meeting)
{
    Spread spread = {meeting, pod->participants.at[meeting->first],
                     pod->participants.at[meeting->first]};
    for (uint32_t i = meeting->first; i < meeting->end; i++) {
        Participant who = pod->participants.at[i];
        if (who.launch->wait_ps < spread.least.launch->wait_ps)
            spread.least = who;
        if (who.launch->wait_ps > spread.most.launch->wait_ps)
            spread.most = who;
    }
    return spread;
}

static int widest_first(const void *left, const void *right)
{
    const Spread *a = left, *b = right;
    return COMPARE(b->most.launch->wait_ps - b->least.launch->wait_ps,
                   a->most.launch->wait_ps - a->least.launch->wait_ps)
               ?: COMPARE(a->meeting, b->meeting);
}

static Podprof__MatchedLaunch__Side *describe_side(const Pod *pod, Participant who, Arena *arena)
{
    Podprof__MatchedLaunch__Side *side = MESSAGE_NEW(arena, podprof__matched_launch__side);
    side->trace = pod->traces.at[pod->cores.at[who.core].trace].name;
    side->device = pod->cores.at[who.core].data->name;
    side->launch_id = who.launch->id;
    side->wait_ms = who.launch->wait_ps / PS_PER_MS;
    return side;
}

Podprof__Collectives *matches_describe(const Pod *pod, Arena *arena)
{
    Podprof__Collectives *out = MESSAGE_NEW(arena, podprof__collectives);
    VEC(Spread) spreads = {0};
    VEC_EACH(meeting, &pod->meetings) {
        if (meeting->end - meeting->first > 1)
            VEC_PUSH(&spreads, spread_of(pod, meeting));
    }
    VEC_SORT(&spreads, widest_first);
    out->paired_by = (char *)pairing_name(pod->launch_pairing);
    out->ambiguous = pod->launch_pairing_ambiguous;
    out->matched_launches = spreads.count;
    for (size_t i = 0; i < MIN(spreads.count, UNEVEN_LAUNCHES_LISTED); i++) {
        const Spread *spread = &spreads.at[i];
        Podprof__Launch *waited = (Podprof__Launch *)spread->most.launch;
        Podprof__MatchedLaunch *match =
            MESSAGE_ADD(arena, out, most_uneven, podprof__matched_launch);
        match->module = waited->module;
        match->op = longest_op(profile_of(pod, spread->most.core), &waited, 1);
        match->end_ms = spread->meeting->end_ps / PS_PER_MS;
        match->cores = spread->meeting->end - spread->meeting->first;
        match->least_wait = describe_side(pod, spread->least, arena);
        match->most_wait = describe_side(pod, spread->most, arena);
    }
    VEC_FREE(&spreads);
    return out;
}
