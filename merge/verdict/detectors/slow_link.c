/* Some groups take longer to transfer than others do in the same op. */
#include "merge/verdict/detectors/detector.h"
#include "merge/verdict/graph/replay.h"
#include "merge/verdict/transfers.h"

#define SLOW_RATIO 1.5
enum { MIN_CALLS = 3 };

typedef struct {
    float *cuts_ns;
    uint32_t slow_groups;
    uint32_t *groups_of_trace; /* how many of the slow groups it is in */
    Cause worst;
} SlowGroups;

static bool spans_hosts(const Graph *graph, const Transfer *group)
{
    return graph->lanes.at[group->lanes[0]].trace !=
           graph->lanes.at[group->lanes[group->lane_count - 1]].trace;
}

static void add_slow_group(const Graph *graph, const Transfer *group, double extra_ns,
                           SlowGroups *slow)
{
    uint32_t last_trace = INDEX_NONE;
    for (uint32_t i = 0; i < group->lane_count; i++) {
        const Lane *lane = &graph->lanes.at[group->lanes[i]];
        slow->groups_of_trace[lane->trace] += lane->trace != last_trace;
        last_trace = lane->trace;
        LANE_EACH(segment, graph, lane) {
            if (segment_kind(graph, segment) == LABEL(MEETING) &&
                g_str_equal(segment_label(graph, segment)->name, group->op))
                slow->cuts_ns[segment - graph->segments.at] += extra_ns;
        }
    }
    slow->slow_groups++;
    if (extra_ns > slow->worst.extra_ns)
        slow->worst = (Cause){CAUSE(COLLECTIVE), (char *)group->op, "", extra_ns};
}

/* Links inside a host are faster by design, so they are no yardstick for those between hosts. */
static void compare_groups(const Graph *graph, const Transfer *first, const Transfer *end,
                           SlowGroups *slow)
{
    double fastest_ns[2] = {G_MAXDOUBLE, G_MAXDOUBLE};
    for (const Transfer *group = first; group < end; group++) {
        double *like_ns = &fastest_ns[spans_hosts(graph, group)];
        *like_ns = group->calls >= MIN_CALLS ? MIN(*like_ns, group->usual_transfer_ns) : *like_ns;
    }
    for (const Transfer *group = first; group < end; group++) {
        double like_ns = fastest_ns[spans_hosts(graph, group)];
        if (group->calls >= MIN_CALLS && group->usual_transfer_ns > SLOW_RATIO * like_ns)
            add_slow_group(graph, group, group->usual_transfer_ns - like_ns, slow);
    }
}

/* Process groups do the same work if they are of one kind and size. */
static int compare_work(const void *left, const void *right)
{
    const Transfer *a = left, *b = right;
    bool a_has_kind = a->facts && a->facts->group_kind[0],
         b_has_kind = b->facts && b->facts->group_kind[0];
    int order = strcmp(a->op, b->op) ?: COMPARE(a_has_kind, b_has_kind);
    if (order || !a_has_kind)
        return order ?: strcmp(a->module, b->module);
    return strcmp(a->facts->group_kind, b->facts->group_kind) ?: COMPARE(a->facts->group_size, b->facts->group_size) ?: COMPARE(a->facts->operand_bytes, b->facts->operand_bytes);
}

static void detect(Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    if (graph->is_coarse)
        return;
    size_t traces = graph->pod->traces.count, shared = 0;
    Transfers groups = transfers_measure(graph, analysis->arena);
    g_autofree float *cuts_ns =
        g_memdup2(analysis->straggler_cuts_ns, graph->segments.count * sizeof(float));
    SlowGroups slow = {cuts_ns, .groups_of_trace = arena_array(analysis->arena, uint32_t, traces)};
    SORT(groups.at, groups.count, compare_work);
    for (size_t first = 0, end = 0; first < groups.count; first = end) {
        while (end < groups.count && !compare_work(&groups.at[end], &groups.at[first]))
            end++;
        compare_groups(graph, groups.at + first, groups.at + end, &slow);
    }
    if (!slow.slow_groups)
        return;
    g_autofree bool *is_shared = g_new(bool, traces);
    for (size_t i = 0; i < traces; i++)
        shared += is_shared[i] = slow.groups_of_trace[i] == slow.slow_groups;
    Podprof__Finding *finding =
        finding_new(analysis, KIND(SLOW_LINK), slow.worst,
                    replay_gain_ns(graph, cuts_ns) - analysis->straggler_gain_ns);
    if (shared < traces)
        finding_name_traces(analysis, finding, is_shared);
    VEC_PUSH(&analysis->grounds->remedies,
             (Remedy){finding, grounds_copy_cuts(analysis->grounds, cuts_ns),
                      analysis->straggler_cuts_ns});
    finding_report(analysis, finding, true);
}

const Detector slow_link_detector = {detect, .needs_rounds = true, .compares_hosts = true};
