/* Some hosts keep the others waiting. Suspects that are slow in the same way form a group, and
 * groups that hide one another are one finding. */
#include <math.h>

#include "common/statistics.h"
#include "merge/verdict/detectors/detector.h"
#include "merge/verdict/graph/replay.h"
#include "proto/message.h"

/* Each costs a few replays. */
enum { MAX_GROUPS = 6 };
/* A group is left out if the others give this much of the gain without it. */
#define NEEDLESS_SHARE 0.90
/* Groups are findings of their own if their gains, one by one, sum to this much of the whole. */
#define SEPARATE_SHARE 0.50
/* Shares of the rounds: a host's input, and that plus its core's work. */
#define BEHIND_SHARE 0.70
#define OVERLAPPING_SHARES 1.10

typedef VEC(const Suspect *) Members;

typedef struct {
    Members members; /* the first is the slowest */
    double weight_ns;
} Group;

typedef struct {
    Analysis *analysis;
    Suspects suspects;
    VEC(Group) groups;
} Search;

static uint32_t count_late(const Graph *graph, const bool *is_late)
{
    uint32_t count = 0;
    for (uint32_t round = 0; round < graph->rounds; round++)
        count += is_late[round];
    return count;
}

static int slowest_first(const void *left, const void *right)
{
    const Suspect *a = left, *b = right;
    return COMPARE(b->extra_ns, a->extra_ns) ?: COMPARE(a->lane, b->lane) ?: COMPARE(a->slowness, b->slowness);
}

static int heaviest_first(const void *left, const void *right)
{
    const Group *a = left, *b = right;
    return COMPARE(b->weight_ns, a->weight_ns) ?: COMPARE(a->members.at[0], b->members.at[0]);
}

/* Beside a straggler, a lane that is slow by a little is not worth naming. */
static bool is_notable(const Search *search, const Suspect *suspect, double slowest_ns)
{
    double bar_ns = search->analysis->out->min_effect * search->analysis->graph->step_ns;
    return suspect->extra_ns >= MIN(slowest_ns / 2, bar_ns);
}

static double share_of_kind(const Graph *graph, const Lane *lane, LabelKind kind)
{
    double total_ns = 0;
    LANE_EACH(segment, graph, lane) {
        if (segment_kind(graph, segment) == kind)
            total_ns += overlap_ns(segment->ready_ns, segment->end_ns, lane->marks[0].time_ns,
                                   lane->marks[graph->rounds].time_ns);
    }
    return total_ns / MAX(lane_rounds_ns(graph, lane), 1);
}

/* Where every host waits for input nearly all the time, and while its core works too, no loader has
 * anything to spare. Which of them is last is then chance, and mending that one gains nothing. */
static bool all_loaders_are_behind(const Graph *graph)
{
    bool all = false;
    VEC_EACH(host, &graph->lanes) {
        if (!lane_is_host(host) || !host->marks)
            continue;
        const Lane *core = &graph->lanes.at[graph->traces[host->trace].first_core];
        double input = share_of_kind(graph, host, LABEL(INPUT));
        all = input > BEHIND_SHARE && core->marks &&
              input + share_of_kind(graph, core, LABEL(WORK)) > OVERLAPPING_SHARES;
        if (!all)
            break;
    }
    return all;
}

static void form_groups(Search *search)
{
    const Graph *graph = search->analysis->graph;
    g_auto(Index) positions = {0};
    VEC_SORT(&search->suspects.all, slowest_first);
    bool ignores_input = search->suspects.all.count && all_loaders_are_behind(graph);
    VEC_EACH(suspect, &search->suspects.all) {
        if (ignores_input && graph->labels.at[suspect->excess.label].label->kind == LABEL(INPUT))
            continue;
        uint32_t label = suspect->slowness == SLOW_UNEVENLY ? 0 : suspect->excess.label;
        uint32_t kind = suspect->slowness * 2 + lane_is_host(suspect->lane);
        uint32_t position = index_add(&positions, kind * 2, label, search->groups.count);
        if (position < search->groups.count && suspect->slowness != SLOW_UNEVENLY) {
            double slowest_ns = search->groups.at[position].members.at[0]->extra_ns;
            if (!is_notable(search, suspect, slowest_ns))
                continue;
            /* One that is far less slow most likely has another cause. */
            if (suspect->extra_ns * 2 < slowest_ns)
                position = index_add(&positions, kind * 2 + 1, label, search->groups.count);
        }
        if (position == search->groups.count)
            VEC_PUSH(&search->groups, (Group){0});
        Group *group = &search->groups.at[position];
        VEC_PUSH(&group->members, suspect);
        group->weight_ns =
            MAX(group->weight_ns, suspect->extra_ns * count_late(graph, suspect->is_late));
    }
    VEC_SORT(&search->groups, heaviest_first);
}

/* `chosen` has a bit for each group. */
static Members members_of(const Search *search, uint32_t chosen)
{
    Members members = {0};
    for (size_t i = 0; chosen >> i; i++) {
        VEC_EACH(member, &search->groups.at[i].members) {
            if (chosen >> i & 1)
                VEC_PUSH(&members, *member);
        }
    }
    return members;
}

static void add_cuts(const Search *search, uint32_t chosen, float *cuts_ns)
{
    Members members = members_of(search, chosen);
    VEC_EACH(member, &members) {
        for (size_t i = (*member)->first_cut; i < (*member)->end_cut; i++)
            cuts_ns[search->suspects.cuts.at[i].segment] += search->suspects.cuts.at[i].time_ns;
    }
    VEC_FREE(&members);
}

static double gain_ns(const Search *search, uint32_t chosen)
{
    const Graph *graph = search->analysis->graph;
    if (!chosen)
        return 0;
    g_autofree float *cuts_ns = g_new0(float, graph->segments.count);
    add_cuts(search, chosen, cuts_ns);
    return replay_gain_ns(graph, cuts_ns);
}

static double meeting_ms(const Graph *graph, const Lane *lane)
{
    double total_ns = 0;
    LANE_EACH(segment, graph, lane) {
        if (segment_kind(graph, segment) == LABEL(MEETING))
            total_ns += overlap_ns(segment_start_ns(segment), segment->end_ns,
                                   lane->marks[0].time_ns, lane->marks[graph->rounds].time_ns);
    }
    return total_ns / graph->rounds / NS_PER_MS;
}

/* A slow host makes all its cores late. */
static void name_cores(const Analysis *analysis, const Members *members, Podprof__Finding *finding)
{
    const Graph *graph = analysis->graph;
    g_autofree bool *is_slow = g_new0(bool, graph->lanes.count);
    g_autofree double *peer_waits_ms = g_new(double, graph->lanes.count);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    size_t slow = 0, peers = 0;
    VEC_EACH(member, members)
        is_slow[(*member)->lane - graph->lanes.at] = true;
    VEC_EACH(lane, &graph->lanes) {
        uint32_t host = graph->traces[lane->trace].host;
        if (lane_is_host(lane) || !lane->marks)
            continue;
        if (!is_slow[lane - graph->lanes.at] && (host == INDEX_NONE || !is_slow[host])) {
            peer_waits_ms[peers++] = meeting_ms(graph, lane);
            continue;
        }
        finding->evidence->wait_ms +=
            (meeting_ms(graph, lane) - finding->evidence->wait_ms) / ++slow;
        char *name = graph->pod->cores.at[lane->core].data->name;
        if (graph->pod->hardware > XPROF__HARDWARE_TYPE__CPU_ONLY && g_hash_table_add(named, name))
            MESSAGE_APPEND(analysis->arena, finding, devices, name);
    }
    finding->evidence->peer_wait_ms = median_in_place(peer_waits_ms, peers);
}

/* Peers whose loaders are busy all the time keep up only because they are made to wait. */
static double limit_by_loaders(const Graph *graph, const bool *is_named, double cost_ns)
{
    double busiest = 0;
    for (size_t i = 0; i < graph->pod->traces.count; i++)
        busiest = is_named[i] ? busiest : MAX(busiest, graph->traces[i].ledger->loader_busy_share);
    return MIN(cost_ns, (1 - busiest) * graph->step_ns);
}

/* Returns whether the delay was seen often enough to be expected again. */
static bool describe_pattern(const Graph *graph, const Members *members, Loss loss,
                             Podprof__Finding *finding)
{
    uint32_t late = finding->evidence->steps_late, most = 0;
    VEC_EACH(member, members)
        most = MAX(most, count_late(graph, (*member)->is_late));
    Slowness slowness = members->at[0]->slowness;
    bool moves = slowness == SLOW_IN_SPIKES && most < MOVING_BELOW_SHARE * late;
    VEC_EACH(member, members)
        moves |= (*member)->slowness == SLOW_UNEVENLY;
    finding->pattern = moves                       ? PATTERN(MOVING)
                       : slowness == SLOW_STEADILY ? PATTERN(STEADY)
                                                   : PATTERN(INTERMITTENT);
    finding->evidence->occurrences = loss.occurrences;
    finding->evidence->occurrence_ms = loss.occurrence_ns / NS_PER_MS;
    /* One pause may reach into a second round. */
    return slowness != SLOW_IN_SPIKES || late >= 3 || (!moves && loss.occurrences > 1);
}

static const float *keep_cuts(const Search *search, uint32_t chosen)
{
    float *cuts_ns = grounds_new_cuts(search->analysis->grounds);
    add_cuts(search, chosen, cuts_ns);
    return cuts_ns;
}

/* Returns whether they are a finding, and mending them would gain what the replay says. */
static bool report(const Search *search, uint32_t chosen, uint32_t mended, double replayed_ns)
{
    Analysis *analysis = search->analysis;
    const Graph *graph = analysis->graph;
    Members members = members_of(search, chosen);
    const Suspect *slowest = members.at[0];
    g_autofree bool *is_named = g_new0(bool, graph->pod->traces.count),
                    *is_late = g_new0(bool, graph->rounds);
    VEC_EACH(member, &members) {
        is_named[(*member)->lane->trace] = true;
        for (uint32_t round = 0; round < graph->rounds; round++)
            is_late[round] |= (*member)->is_late[round];
    }
    Cause cause = cause_of_suspect(graph, slowest, analysis->arena);
    Loss loss = slowest->slowness == SLOW_IN_SPIKES ? loss_over_periods(graph, is_late, replayed_ns)
                                                    : (Loss){replayed_ns};
    bool is_input = cause.kind == CAUSE(INPUT) || cause.kind == CAUSE(TF_DATA_STAGE);
    double cost_ns = is_input ? limit_by_loaders(graph, is_named, loss.cost_ns) : loss.cost_ns;
    Podprof__Finding *finding = finding_new(analysis, KIND(STRAGGLER), cause, cost_ns);
    finding_name_traces(analysis, finding, is_named);
    name_cores(analysis, &members, finding);
    finding->evidence->steps_late = count_late(graph, is_late);
    finding->evidence->noise_ms = slowest->noise_ns / NS_PER_MS;
    bool recurs = describe_pattern(graph, &members, loss, finding);
    /* Spikes that cost nothing as things stand may be untraced waits for the real straggler. */
    bool is_hidden = slowest->slowness == SLOW_IN_SPIKES &&
                     gain_ns(search, chosen) < analysis_least_cost_ns(analysis);
    VEC_PUSH(&analysis->grounds->remedies,
             (Remedy){finding, keep_cuts(search, mended | chosen), keep_cuts(search, mended)});
    bool is_finding = finding_report(analysis, finding, recurs && !is_hidden);
    VEC_FREE(&members);
    return is_finding && cost_ns >= loss.cost_ns / 2;
}

static bool slowest_is_shared(const Search *search, uint32_t a, uint32_t b)
{
    const Suspect *one = search->groups.at[a].members.at[0],
                  *other = search->groups.at[b].members.at[0];
    return one->lane->trace == other->lane->trace &&
           (one->slowness == other->slowness || one->excess.label == other->excess.label);
}

/* Returns the groups that were reported at their replayed cost. */
static uint32_t report_groups(const Search *search, uint32_t chosen, double joint_ns)
{
    uint32_t parts[MAX_GROUPS] = {0}, reported = 0, done = 0;
    /* A host that is slow at two things is one finding. */
    for (uint32_t i = 0; chosen >> i; i++) {
        uint32_t part = 0;
        while (part < i && !(parts[part] && slowest_is_shared(search, part, i)))
            part++;
        parts[part] |= chosen & 1 << i;
    }
    /* The part that gains most is reported, and the next is priced with it mended. */
    for (double done_ns = 0; done != chosen;) {
        uint32_t best = 0;
        double best_ns = -INFINITY, sum_ns = 0, left_ns = joint_ns - done_ns;
        for (uint32_t i = 0; i < MAX_GROUPS; i++) {
            if (!(parts[i] & ~done))
                continue;
            uint32_t with = done | parts[i];
            double part_ns = (with == chosen ? joint_ns : gain_ns(search, with)) - done_ns;
            sum_ns += part_ns;
            best = part_ns > best_ns ? parts[i] : best;
            best_ns = MAX(best_ns, part_ns);
        }
        if (sum_ns < SEPARATE_SHARE * left_ns) {
            best = chosen & ~done;
            best_ns = left_ns;
        }
        reported |= report(search, best, done, best_ns) ? best : 0;
        done |= best;
        done_ns += best_ns;
    }
    return reported;
}

static void detect(Analysis *analysis)
{
    Search search = {analysis, suspects_find(analysis->graph, analysis->arena)};
    form_groups(&search);
    uint32_t count = MIN(search.groups.count, MAX_GROUPS), chosen = (1 << count) - 1;
    double all_ns = gain_ns(&search, chosen), joint_ns = all_ns;
    if (chosen && all_ns >= analysis_least_cost_ns(analysis)) {
        for (uint32_t i = count; i--;) {
            double without_ns = gain_ns(&search, chosen & ~(1U << i));
            if (without_ns >= NEEDLESS_SHARE * all_ns && without_ns > 0 &&
                joint_ns - without_ns < analysis->out->min_effect * analysis->graph->step_ns) {
                chosen &= ~(1U << i);
                joint_ns = without_ns;
            }
        }
        uint32_t reported = report_groups(&search, chosen, joint_ns);
        add_cuts(&search, reported, analysis->straggler_cuts_ns);
        analysis->straggler_gain_ns = reported == chosen ? joint_ns : gain_ns(&search, reported);
    }
    VEC_EACH(group, &search.groups)
        VEC_FREE(&group->members);
    VEC_FREE(&search.groups);
    suspects_clear(&search.suspects);
}

const Detector straggler_detector = {detect, .needs_rounds = true, .compares_hosts = true};
