/* Which launches on different cores were the same one: by id where ids hold across hosts, and
 * otherwise by their ends, since a collective ends everywhere at once. */
#include "merge/pod/stages.h"

typedef struct {
    Participant who;
    uint32_t module;
    int64_t key; /* the id, or the end on the pod's clock */
    /* Half the distance to the core's nearest other launch of the same program. */
    int64_t reach_ps;
} Entry;

typedef VEC(Entry) Entries;

static bool has_global_launch_ids(const Pod *pod)
{
    VEC_EACH(core, &pod->cores) {
        if (core->data->n_launches && !pod->traces.at[core->trace].profile->global_launch_ids)
            return false;
    }
    return true;
}

static int64_t end_ps(const Pod *pod, Participant who)
{
    return who.launch->end_ps + pod->traces.at[pod->cores.at[who.core].trace].shift_ps;
}

static void list_core(Pod *pod, uint32_t core, bool by_id, Entries *entries)
{
    const Podprof__Core *data = pod->cores.at[core].data;
    g_auto(Index) slots = {0};
    g_autofree size_t *latest = g_new(size_t, data->n_launches); /* entry, by slot */
    for (size_t i = 0; i < data->n_launches; i++) {
        Participant who = {core, data->launches[i]};
        Entry entry = {
            who,
            names_intern(&pod->names, pod->arena, who.launch->module, strlen(who.launch->module)),
            by_id ? who.launch->id : end_ps(pod, who), by_id ? 0 : INT64_MAX};
        uint32_t slot = index_add(&slots, entry.module, 0, i);
        if (slot < i && !by_id) {
            Entry *previous = &entries->at[latest[slot]];
            /* What the window's edge left of a step may end right beside a whole one. */
            bool is_whole = who.launch->step >= 0, was_whole = previous->who.launch->step >= 0;
            int64_t half_ps = (entry.key - previous->key) / 2;
            if (was_whole || !is_whole)
                entry.reach_ps = half_ps;
            if (is_whole || !was_whole)
                previous->reach_ps = MIN(previous->reach_ps, half_ps);
        }
        latest[slot] = entries->count;
        VEC_PUSH(entries, entry);
    }
}

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return COMPARE(a->module, b->module) ?: COMPARE(a->key, b->key) ?: COMPARE(a->who.core, b->who.core);
}

static int compare_participants(const void *left, const void *right)
{
    return COMPARE(((const Participant *)left)->core, ((const Participant *)right)->core);
}

static int compare_meetings(const void *left, const void *right)
{
    const Meeting *a = left, *b = right;
    return COMPARE(a->end_ps, b->end_ps) ?: COMPARE(a->first, b->first);
}

static void gather(Pod *pod, const Entries *entries)
{
    /* For each core, the number of meetings when it last joined one. */
    g_autofree size_t *joined = g_new0(size_t, pod->cores.count);
    const Entry *opener = NULL;
    VEC_EACH(entry, entries) {
        if (!opener || entry->module != opener->module ||
            (uint64_t)(entry->key - opener->key) >
                (uint64_t)MIN(entry->reach_ps, opener->reach_ps) ||
            joined[entry->who.core] == pod->meetings.count) {
            opener = entry;
            VEC_PUSH(&pod->meetings, (Meeting){.first = pod->participants.count,
                                               .step = INDEX_NONE,
                                               .end_ps = end_ps(pod, entry->who)});
        }
        joined[entry->who.core] = pod->meetings.count;
        VEC_PUSH(&pod->participants, entry->who);
        VEC_LAST(&pod->meetings).end = pod->participants.count;
    }
}

void pod_match_launches(Pod *pod)
{
    bool by_id = has_global_launch_ids(pod);
    Entries entries = {0};
    for (uint32_t core = 0; core < pod->cores.count; core++)
        list_core(pod, core, by_id, &entries);
    VEC_SORT(&entries, compare_entries);
    gather(pod, &entries);
    VEC_FREE(&entries);
    VEC_EACH(meeting, &pod->meetings) {
        SORT(pod->participants.at + meeting->first, meeting->end - meeting->first,
             compare_participants);
        if (meeting->end - meeting->first > 1)
            pod->launch_pairing = by_id ? PAIRED_BY_LAUNCH_ID : PAIRED_BY_TIME;
    }
    VEC_SORT(&pod->meetings, compare_meetings);
}
