/* Which steps of different traces are the same one. Each trace gets one offset, which turns its
 * step numbers into those of a reference trace. */
#include "merge/pod/stages.h"

/* How far apart clocks that nobody measured may be, before time is believed over step numbers. */
#define UNMEASURED_CLOCK_PS INT64_C(100000000000)

typedef struct {
    int64_t start_ps, end_ps;
} Extent;

/* Finds the value that has a majority, in one pass. */
typedef struct {
    int64_t leader;
    uint32_t lead, votes;
} Ballot;

typedef struct {
    PodTrace *trace;
    Extent *extents; /* of its steps, on the pod's clock */
    Ballot by_meetings;
    int64_t offset;
} Member;

const char *pairing_name(Pairing pairing)
{
    static const char *const names[] = {"nothing", "launch ids", "step numbers", "corrected time"};
    return names[pairing];
}

static void vote(Ballot *ballot, int64_t value)
{
    if (!ballot->lead)
        ballot->leader = value;
    ballot->lead += ballot->leader == value ? 1 : -1;
    ballot->votes++;
}

static size_t step_count(const Member *member)
{
    return member->trace->first_core < member->trace->end_core ? member->trace->profile->n_steps
                                                               : 0;
}

static int64_t number_of(const Member *member, size_t step)
{
    return member->trace->profile->steps[step]->number;
}

static Extent *find_extents(const Pod *pod, const PodTrace *trace, Arena *arena)
{
    Extent *extents = arena_array(arena, Extent, trace->profile->n_steps);
    for (uint32_t core = trace->end_core; core-- > trace->first_core;) {
        const Podprof__Core *data = pod->cores.at[core].data;
        for (size_t i = 0; i < data->n_steps; i++) {
            int64_t start_ps = data->steps[i]->begin_ps + trace->shift_ps;
            extents[data->steps[i]->step] =
                (Extent){start_ps, start_ps + data->steps[i]->duration_ps};
        }
    }
    return extents;
}

static void vote_by_meetings(const Pod *pod, Member *members, const Member *reference)
{
    VEC_EACH(meeting, &pod->meetings) {
        const Participant *first = pod->participants.at + meeting->first,
                          *end = pod->participants.at + meeting->end;
        int32_t theirs = -1;
        for (const Participant *who = first; who < end; who++) {
            if (&members[pod->cores.at[who->core].trace] == reference)
                theirs = MAX(theirs, who->launch->step);
        }
        for (const Participant *who = first; theirs >= 0 && who < end; who++) {
            Member *member = &members[pod->cores.at[who->core].trace];
            if (who->launch->step >= 0)
                vote(&member->by_meetings,
                     number_of(reference, theirs) - number_of(member, who->launch->step));
        }
    }
}

static int64_t overlap_ps(Extent a, Extent b)
{
    return MIN(a.end_ps, b.end_ps) - MAX(a.start_ps, b.start_ps);
}

static Ballot vote_by_overlap(const Member *member, const Member *reference)
{
    Ballot ballot = {0};
    for (size_t i = 0, j = 0; i < step_count(member); i++) {
        while (j + 1 < step_count(reference) &&
               overlap_ps(reference->extents[j + 1], member->extents[i]) >
                   overlap_ps(reference->extents[j], member->extents[i]))
            j++;
        if (overlap_ps(reference->extents[j], member->extents[i]) > 0)
            vote(&ballot, number_of(reference, j) - number_of(member, i));
    }
    return ballot;
}

static int64_t clock_doubt_ps(const PodTrace *trace)
{
    return trace->clock == CLOCK_ASSUMED ? UNMEASURED_CLOCK_PS / 2 : trace->clock_bound_ns * 1000;
}

typedef enum { NUMBERS_UNSHARED, NUMBERS_FIT_TIME, NUMBERS_DEFY_TIME } NumberEvidence;

static NumberEvidence weigh_numbers(const Member *member, const Member *reference)
{
    if (!member->trace->profile->user_numbered || !reference->trace->profile->user_numbered)
        return NUMBERS_UNSHARED;
    int64_t doubt_ps = clock_doubt_ps(member->trace) + clock_doubt_ps(reference->trace);
    size_t shared = 0, apart = 0;
    for (size_t i = 0, j = 0; i < step_count(member) && j < step_count(reference);) {
        int order = COMPARE(number_of(member, i), number_of(reference, j));
        shared += order == 0;
        apart += order == 0 && overlap_ps(member->extents[i], reference->extents[j]) < -doubt_ps;
        i += order <= 0;
        j += order >= 0;
    }
    return !shared ? NUMBERS_UNSHARED : apart * 2 > shared ? NUMBERS_DEFY_TIME : NUMBERS_FIT_TIME;
}

static Pairing choose_offset(const Pod *pod, Member *member, const Member *reference)
{
    if (member->by_meetings.votes && pod->launch_pairing == PAIRED_BY_LAUNCH_ID) {
        member->offset = member->by_meetings.leader;
        return PAIRED_BY_LAUNCH_ID;
    }
    NumberEvidence numbers = weigh_numbers(member, reference);
    Ballot by_time =
        member->by_meetings.votes ? member->by_meetings : vote_by_overlap(member, reference);
    member->trace->numbers_defy_time = numbers == NUMBERS_DEFY_TIME && !by_time.votes;
    if (numbers == NUMBERS_FIT_TIME || member->trace->numbers_defy_time)
        return PAIRED_BY_NUMBER;
    member->offset = by_time.leader;
    return by_time.votes ? PAIRED_BY_TIME : PAIRED_NOTHING;
}

/* Steps that pair with nothing keep to themselves: under the user's numbers if those are free, and
 * otherwise after all the others. */
static void place_unpaired(const Pod *pod, Member *members, const Member *reference)
{
    int64_t last = INT64_MIN;
    for (int pass = 0; pass < 2; pass++) {
        for (Member *member = members; member < members + pod->traces.count; member++) {
            bool moves =
                member->trace->steps_unpaired && !(member->trace->profile->user_numbered &&
                                                   reference->trace->profile->user_numbered);
            if (!step_count(member) || moves != pass)
                continue;
            if (moves)
                member->offset = last + 1 - number_of(member, 0);
            last = MAX(last, number_of(member, step_count(member) - 1) + member->offset);
        }
    }
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static void list_pod_steps(Pod *pod, const Member *members)
{
    g_auto(Index) seen = {0};
    g_auto(Index) positions = {0};
    VEC(int64_t) keys = {0};
    bool keeps_numbers = true;
    for (const Member *member = members; member < members + pod->traces.count; member++) {
        for (size_t i = 0; i < step_count(member); i++) {
            int64_t key = number_of(member, i) + member->offset;
            keeps_numbers &= member->trace->profile->user_numbered && !member->offset && key >= 0 &&
                             key <= UINT32_MAX;
            if (index_add(&seen, key, 0, keys.count) == keys.count)
                VEC_PUSH(&keys, key);
        }
    }
    VEC_SORT(&keys, compare_keys);
    VEC_EACH(key, &keys) {
        uint32_t position = index_add(&positions, *key, 0, pod->steps.count);
        VEC_PUSH(&pod->steps, (PodStep){keeps_numbers ? *key : position});
    }
    for (const Member *member = members; member < members + pod->traces.count; member++) {
        member->trace->pod_steps =
            arena_array(pod->arena, uint32_t, member->trace->profile->n_steps);
        for (size_t i = 0; i < member->trace->profile->n_steps; i++)
            member->trace->pod_steps[i] =
                step_count(member)
                    ? index_find(&positions, number_of(member, i) + member->offset, 0)
                    : INDEX_NONE;
    }
    VEC_FREE(&keys);
}

static void fill_steps(Pod *pod)
{
    VEC_EACH(core, &pod->cores) {
        const uint32_t *pod_steps = pod->traces.at[core->trace].pod_steps;
        for (size_t i = 0; i < core->data->n_steps; i++)
            VEC_PUSH(&pod->steps.at[pod_steps[core->data->steps[i]->step]].cells,
                     (PodCell){core - pod->cores.at, core->data->steps[i]});
    }
    VEC_EACH(meeting, &pod->meetings) {
        for (uint32_t i = meeting->first; i < meeting->end && meeting->step == INDEX_NONE; i++)
            meeting->step = pod_step_of_launch(pod, pod->participants.at[i]);
    }
}

uint32_t pod_step_of_launch(const Pod *pod, Participant who)
{
    const PodTrace *trace = &pod->traces.at[pod->cores.at[who.core].trace];
    return who.launch->step < 0 ? INDEX_NONE : trace->pod_steps[who.launch->step];
}

void pod_pair_steps(Pod *pod)
{
    g_autoptr(Arena) scratch = arena_new();
    Member *members = arena_array(scratch, Member, pod->traces.count), *reference = members;
    for (size_t i = 0; i < pod->traces.count; i++) {
        members[i] = (Member){&pod->traces.at[i], find_extents(pod, &pod->traces.at[i], scratch)};
        if (step_count(&members[i]) > step_count(reference))
            reference = &members[i];
    }
    vote_by_meetings(pod, members, reference);
    for (Member *member = members; member < members + pod->traces.count; member++) {
        if (member == reference || !step_count(member))
            continue;
        Pairing pairing = choose_offset(pod, member, reference);
        member->trace->steps_unpaired = pairing == PAIRED_NOTHING;
        pod->step_pairing = MAX(pod->step_pairing, pairing);
    }
    place_unpaired(pod, members, reference);
    list_pod_steps(pod, members);
    fill_steps(pod);
}
