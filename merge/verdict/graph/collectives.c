/* Matches calls across cores. A call waits for those who arrived before it ended, which is its own
 * group and no later one, so neither subgroups nor pipelines need to be known. */
#include "merge/verdict/graph/messages.h"
#include "merge/verdict/graph/stages.h"

/* By how much one collective's ends differ between hosts whose clocks agree. */
enum { CPU_SKEW_NS = 2000000, DEVICE_SKEW_NS = 200000 };

typedef struct {
    Point arrival;
    int64_t end_ns, length_ns;
    uint32_t collective, meeting;
    bool may_overlap; /* a process group's collective, whose event ends when its transfer does */
    uint16_t turn;
} Call;

typedef struct {
    Graph *graph;
    Index meeting_of_launch, collective_positions;
    Names ops;
    /* For each meeting, whether the window may have cut off the start of one of its launches. */
    bool *may_lack_start;
    VEC(Call) calls; /* by lane */
    VEC(PeerMessage) messages;
} Matcher;

static void index_launches(Matcher *matcher)
{
    const Pod *pod = matcher->graph->pod;
    index_reserve(&matcher->meeting_of_launch, pod->participants.count);
    VEC_EACH(meeting, &pod->meetings) {
        size_t position = meeting - pod->meetings.at;
        for (uint32_t i = meeting->first; i < meeting->end; i++) {
            Participant who = pod->participants.at[i];
            index_add(&matcher->meeting_of_launch, (uintptr_t)who.launch, 0, position);
            matcher->may_lack_start[position] |=
                who.launch == pod->cores.at[who.core].data->launches[0];
        }
    }
}

static uint32_t find_collective(Matcher *matcher, const Lane *lane, size_t call, uint64_t meeting)
{
    Graph *graph = matcher->graph;
    const Podprof__Lane *stored = lane->stored;
    const char *op =
        graph->pod->traces.at[lane->trace].profile->collective_names[stored->call_names[call]];
    /* A coarse ledger has one call for a whole launch. */
    uint32_t op_id =
        graph->is_coarse ? 0 : names_intern(&matcher->ops, graph->arena, op, strlen(op));
    uint32_t turn =
        matcher->may_lack_start[meeting] ? stored->calls_after[call] : stored->calls_before[call];
    uint32_t position = index_add(&matcher->collective_positions, meeting << 32 | op_id,
                                  (uint64_t)turn * 2 + lane->is_apart, graph->collectives.count);
    if (position == graph->collectives.count)
        VEC_PUSH(&graph->collectives, (Collective){.meeting = meeting, .op = op});
    graph->collectives.at[position].count++;
    return position;
}

/* The direction of each of the trace's collective names. The caller frees it. */
static uint8_t *list_directions(const Graph *graph, const Podprof__Profile *profile)
{
    uint8_t *directions = g_new0(uint8_t, profile->n_collective_names + 1);
    for (size_t i = 0; i < profile->n_collective_ops && !graph->is_coarse; i++) {
        const Podprof__CollectiveOp *facts = profile->collective_ops[i];
        for (size_t name = 0; facts->direction && name < profile->n_collective_names; name++) {
            if (g_str_equal(facts->name, profile->collective_names[name]))
                directions[name] = facts->direction;
        }
    }
    return directions;
}

static void list_calls(Matcher *matcher, uint32_t position)
{
    const Graph *graph = matcher->graph;
    const Lane *lane = &graph->lanes.at[position];
    if (!lane->stored->n_call_names || lane_is_host(lane))
        return;
    g_autofree uint8_t *directions =
        list_directions(graph, graph->pod->traces.at[lane->trace].profile);
    int64_t end_ns = graph->segments.at[lane->first].end_ns;
    matcher->graph->calls_are_sampled |= lane->stored->n_call_folded_ns > 0;
    for (size_t i = 0; i < lane->stored->n_call_names; i++) {
        end_ns += lane->stored->call_end_gaps_ns[i];
        Point arrival = graph_point_at(graph, position, end_ns - lane->stored->call_lengths_ns[i]);
        const Segment *within = &graph->segments.at[arrival.segment];
        if (segment_kind(graph, within) == LABEL(MEETING) && arrival.time_ns < within->end_ns)
            arrival = (Point){segment_start_ns(within), position, arrival.segment - 1};
        int64_t length_ns =
            lane->stored->n_call_folded_ns
                ? (int64_t)(lane->stored->call_lengths_ns[i] - lane->stored->call_folded_ns[i])
                : end_ns - arrival.time_ns;
        const Podprof__Launch *launch =
            graph->pod->cores.at[lane->core].data->launches[lane->stored->call_launches[i]];
        Call call = {arrival, end_ns, MAX(length_ns, 0), INDEX_NONE,
                     index_find(&matcher->meeting_of_launch, (uintptr_t)launch, 0)};
        uint8_t direction = directions[lane->stored->call_names[i]];
        call.may_overlap = launch->of_group && !direction && !lane->stored->n_call_folded_ns;
        call.turn = call.may_overlap ? lane->stored->calls_before[i] : 0;
        if (direction)
            VEC_PUSH(&matcher->messages,
                     (PeerMessage){arrival.time_ns, end_ns, lane->trace,
                                   names_intern(&matcher->ops, graph->arena, launch->module,
                                                strlen(launch->module)),
                                   direction, matcher->calls.count});
        else
            call.collective = find_collective(matcher, lane, i, call.meeting);
        VEC_PUSH(&matcher->calls, call);
    }
}

/* A send and its receive are a collective of two, named after the ranks. */
static void pair_messages(Matcher *matcher)
{
    Graph *graph = matcher->graph;
    messages_pair(matcher->messages.at, matcher->messages.count, graph->end_doubt_ns);
    VEC_EACH(message, &matcher->messages) {
        Call *call = &matcher->calls.at[message->call];
        Call *partner =
            message->partner == INDEX_NONE ? call : &matcher->calls.at[message->partner];
        if (call->collective != INDEX_NONE)
            continue;
        const PodTrace *traces = graph->pod->traces.at;
        g_autofree char *name = g_strdup_printf(
            "between %s and %s", traces[message->trace].name,
            partner == call ? "an unknown peer"
                            : traces[graph->lanes.at[partner->arrival.lane].trace].name);
        uint32_t op = names_intern(&matcher->ops, graph->arena, name, strlen(name));
        call->collective = partner->collective = graph->collectives.count;
        VEC_PUSH(&graph->collectives, (Collective){.count = 1 + (partner != call),
                                                   .meeting = call->meeting,
                                                   .op = matcher->ops.texts.at[op],
                                                   .is_message = true});
    }
    VEC_FREE(&matcher->messages);
}

static int compare_arrivals(const void *left, const void *right)
{
    const Call *a = left, *b = right;
    return COMPARE(a->arrival.time_ns, b->arrival.time_ns)
               ?: COMPARE(a->arrival.lane, b->arrival.lane);
}

static void list_arrivals(const Matcher *matcher)
{
    Graph *graph = matcher->graph;
    uint32_t total = 0;
    VEC_EACH(collective, &graph->collectives) {
        collective->first_point = total;
        total += collective->count;
        collective->count = 0;
    }
    g_autofree Call *grouped = g_new0(Call, total + 1);
    VEC_EACH(call, &matcher->calls) {
        Collective *collective = &graph->collectives.at[call->collective];
        grouped[collective->first_point + collective->count++] = *call;
    }
    VEC_EACH(collective, &graph->collectives)
        SORT(grouped + collective->first_point, collective->count, compare_arrivals);
    graph->call_ends_ns = g_new(int64_t, total + 1);
    graph->call_lengths_ns = g_new(int64_t, total + 1);
    for (uint32_t i = 0; i < total; i++) {
        VEC_PUSH(&graph->points, grouped[i].arrival);
        graph->call_ends_ns[i] = grouped[i].end_ns;
        graph->call_lengths_ns[i] = grouped[i].length_ns;
    }
}

static uint32_t arrivals_until(const Graph *graph, const Collective *collective, int64_t time_ns)
{
    uint32_t low = 0, high = collective->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (graph->points.at[collective->first_point + middle].time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t worst_clock_bound_ns(const Pod *pod)
{
    int64_t worst_ns = 0;
    VEC_EACH(trace, &pod->traces)
        worst_ns = MAX(worst_ns, trace->clock_bound_ns);
    return worst_ns;
}

static void link_meetings(const Matcher *matcher)
{
    Graph *graph = matcher->graph;
    const Pod *pod = graph->pod;
    int64_t shared_doubt_ns = graph->end_doubt_ns - worst_clock_bound_ns(pod);
    size_t first_call = 0;
    VEC_EACH(lane, &graph->lanes) {
        int64_t doubt_ns = shared_doubt_ns + pod->traces.at[lane->trace].clock_bound_ns;
        size_t meetings = 0;
        if (lane_is_host(lane))
            continue;
        LANE_EACH(segment, graph, lane) {
            LabelKind kind = segment_kind(graph, segment);
            if (kind != LABEL(MEETING)) {
                /* One collective follows another after a short gap. */
                segment->runs_beside = segment[-1].runs_beside &&
                                       (kind == LABEL(GAPS) || !segment_own_ns(segment)) &&
                                       kind != LABEL(IDLE);
                continue;
            }
            const Call *call =
                &matcher->calls.at[first_call + lane->stored->segment_calls[meetings++]];
            const Collective *collective = &graph->collectives.at[call->collective];
            segment_await(graph, segment, collective->first_point,
                          arrivals_until(graph, collective, call->end_ns + doubt_ns));
            segment->turn = call->turn;
            segment->runs_beside =
                call->may_overlap && segment->end_ns == call->end_ns &&
                (segment[-1].runs_beside || call->arrival.time_ns < segment_start_ns(segment));
        }
        first_call += lane->stored->n_call_names;
    }
}

void graph_link_collectives(Graph *graph)
{
    g_autofree bool *may_lack_start = g_new0(bool, graph->pod->meetings.count + 1);
    Matcher matcher = {graph, .may_lack_start = may_lack_start};
    bool has_devices = graph->pod->hardware > XPROF__HARDWARE_TYPE__CPU_ONLY;
    graph->end_doubt_ns =
        (has_devices ? DEVICE_SKEW_NS : CPU_SKEW_NS) + 2 * worst_clock_bound_ns(graph->pod);
    index_launches(&matcher);
    for (uint32_t lane = 0; lane < graph->lanes.count; lane++)
        list_calls(&matcher, lane);
    pair_messages(&matcher);
    index_clear(&matcher.meeting_of_launch);
    index_clear(&matcher.collective_positions);
    names_clear(&matcher.ops);
    list_arrivals(&matcher);
    link_meetings(&matcher);
    VEC_FREE(&matcher.calls);
}
