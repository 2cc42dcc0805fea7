/* A round lasts from the end of one step's work on a core to the end of the next step's, so what
 * happens between the markers counts too. */
#include "common/statistics.h"
#include "merge/dialect/python.h"
#include "merge/verdict/graph/stages.h"

/* With fewer in common, the lanes that have few are left out. */
enum { COMMON_ROUNDS_WANTED = 3 };

typedef struct {
    uint32_t number; /* of the round that begins then */
    int64_t time_ns;
} Mark;

typedef VEC(Mark) Marks;

static int64_t pod_time_ns(const Graph *graph, const Lane *lane, int64_t time_ps)
{
    return (time_ps + graph->pod->traces.at[lane->trace].shift_ps) / PS_PER_NS;
}

/* INT64_MIN if the lane has run nothing by then. */
static int64_t end_of_work_by(const Graph *graph, const Lane *lane, int64_t time_ns)
{
    uint32_t i = graph_point_at(graph, lane - graph->lanes.at, time_ns).segment;
    while (i > lane->first && !kind_runs_program(segment_kind(graph, &graph->segments.at[i])))
        i--;
    return i > lane->first ? MIN(graph->segments.at[i].end_ns, time_ns) : INT64_MIN;
}

/* For each of the pod's steps the number of its round, or INDEX_NONE for a step of evaluation. */
static uint32_t *number_steps(const Pod *pod)
{
    uint32_t *numbers = g_new0(uint32_t, pod->steps.count + 1), count = 0;
    VEC_EACH(step, &pod->steps) {
        const PodCell *cell = step->cells.at;
        const Podprof__Profile *profile =
            cell ? pod->traces.at[pod->cores.at[cell->core].trace].profile : NULL;
        bool evaluates =
            cell && python_name_suggests_evaluation(profile->steps[cell->data->step]->name);
        numbers[step - pod->steps.at] = evaluates ? INDEX_NONE : count++;
    }
    for (size_t i = 0; count < 2 && i < pod->steps.count; i++)
        numbers[i] = i;
    return numbers;
}

static void mark_steps(const Graph *graph, const Lane *lane, const uint32_t *numbers, Marks *marks)
{
    const Podprof__Core *core = graph->pod->cores.at[lane->core].data;
    const uint32_t *pod_steps = graph->pod->traces.at[lane->trace].pod_steps;
    Mark closing = {INDEX_NONE};
    size_t closed_by_marker = 0;
    for (size_t i = 0; i < core->n_steps; i++) {
        const Podprof__CoreStep *step = core->steps[i];
        uint32_t number = numbers[pod_steps[step->step]];
        if (number == INDEX_NONE || (closing.number != INDEX_NONE && number < closing.number))
            continue;
        int64_t time_ns = end_of_work_by(graph, lane, pod_time_ns(graph, lane, step->begin_ps));
        closed_by_marker += closing.number == number && closing.time_ns == time_ns;
        if (time_ns != INT64_MIN && (!marks->count || time_ns >= VEC_LAST(marks).time_ns))
            VEC_PUSH(marks, (Mark){number, time_ns});
        int64_t end_ns = pod_time_ns(graph, lane, step->begin_ps + step->duration_ps);
        closing = (Mark){number + 1, end_of_work_by(graph, lane, end_ns)};
    }
    /* The last step's end closes a round only if the others' did, or it would be a short one. */
    if (marks->count && closed_by_marker * 3 >= marks->count * 2 &&
        closing.time_ns > VEC_LAST(marks).time_ns)
        VEC_PUSH(marks, closing);
}

static const char *module_of(const Pod *pod, const Meeting *meeting)
{
    return pod->participants.at[meeting->first].launch->module;
}

static const char *commonest_module(const Pod *pod, Arena *arena)
{
    g_auto(Names) modules = {0};
    g_autofree double *counts = g_new0(double, pod->meetings.count + 1);
    uint32_t commonest = 0;
    VEC_EACH(meeting, &pod->meetings) {
        const char *name = module_of(pod, meeting);
        uint32_t module = names_intern(&modules, arena, name, strlen(name));
        counts[module] += meeting->end - meeting->first;
        commonest = counts[module] > counts[commonest] ? module : commonest;
    }
    return modules.texts.count ? modules.texts.at[commonest] : "";
}

/* Without steps that follow execution, each run of the commonest program closes a round. */
static void mark_launches(const Graph *graph, Marks *marks)
{
    const Pod *pod = graph->pod;
    const char *closing = commonest_module(pod, graph->arena);
    uint32_t number = 0;
    VEC_EACH(meeting, &pod->meetings) {
        if (!g_str_equal(module_of(pod, meeting), closing))
            continue;
        for (uint32_t i = meeting->first; i < meeting->end; i++) {
            Participant who = pod->participants.at[i];
            const TraceLanes *trace = &graph->traces[pod->cores.at[who.core].trace];
            for (uint32_t lane = trace->first_core; lane < trace->end_core; lane++) {
                if (graph->lanes.at[lane].core == who.core)
                    VEC_PUSH(&marks[lane], (Mark){number, pod_time_ns(graph, &graph->lanes.at[lane],
                                                                      who.launch->end_ps)});
            }
        }
        number++;
    }
}

typedef struct {
    uint32_t first, last;
} MarkRange;

static MarkRange choose_range(const Graph *graph, const Marks *marks)
{
    g_autofree double *firsts = g_new(double, graph->lanes.count + 1),
                      *lasts = g_new(double, graph->lanes.count + 1);
    size_t count = 0;
    MarkRange longest = {0};
    for (const Marks *lane = marks; lane < marks + graph->lanes.count; lane++) {
        if (lane->count < 2)
            continue;
        MarkRange own = {lane->at[0].number, VEC_LAST(lane).number};
        longest = own.last - own.first > longest.last - longest.first ? own : longest;
        firsts[count] = own.first;
        lasts[count++] = own.last;
    }
    SORT(firsts, count, compare_doubles);
    SORT(lasts, count, compare_doubles);
    for (size_t left_out = 0; left_out * 2 < count; left_out = left_out * 2 + 1) {
        double first = firsts[count - 1 - left_out], last = lasts[left_out];
        if (last - first >= MIN(COMMON_ROUNDS_WANTED, longest.last - longest.first))
            return (MarkRange){first, last};
    }
    return count && lasts[0] > firsts[count - 1] ? (MarkRange){firsts[count - 1], lasts[0]}
                                                 : longest;
}

/* A round that the lane lacks gets an even share of the time between its neighbours. */
static Point *place_marks(const Graph *graph, uint32_t lane, const Marks *marks, MarkRange range)
{
    if (marks->count < 2 || marks->at[0].number > range.first ||
        VEC_LAST(marks).number < range.last)
        return NULL;
    Point *points = arena_array(graph->arena, Point, graph->rounds + 1);
    const Mark *next = marks->at;
    for (uint32_t number = range.first; number <= range.last; number++) {
        while (next->number < number)
            next++;
        int64_t time_ns = next->time_ns;
        if (next->number > number)
            time_ns -= (next->time_ns - next[-1].time_ns) / (next->number - next[-1].number) *
                       (next->number - number);
        points[number - range.first] = graph_point_at(graph, lane, time_ns);
    }
    return points;
}

/* A host that runs ahead does more steps than its cores in some rounds and none in others, so its
 * own beginnings of the steps bound its rounds, if the trace has them all. */
static void follow_host_steps(const Graph *graph, const Lane *host, const uint32_t *numbers,
                              uint32_t first_number)
{
    const PodTrace *trace = &graph->pod->traces.at[host->trace];
    uint32_t rounds = graph->rounds, known = 0;
    g_autofree int64_t *begins_ns = g_new(int64_t, rounds + 1);
    for (size_t i = 0; i < trace->profile->n_steps && known <= rounds; i++) {
        int64_t begin_ps = trace->profile->steps[i]->host_begin_ps;
        if (numbers[trace->pod_steps[i]] != first_number + known || !begin_ps)
            continue;
        int64_t begin_ns = MIN(pod_time_ns(graph, host, begin_ps), host->marks[known].time_ns);
        begins_ns[known] = known ? MAX(begin_ns, begins_ns[known - 1]) : begin_ns;
        known++;
    }
    if (known < MAX(rounds, 2))
        return;
    if (known == rounds) {
        int64_t last_ns = begins_ns[rounds - 1], end_ns = host->marks[rounds].time_ns;
        bool is_ahead = last_ns < host->marks[rounds - 1].time_ns;
        begins_ns[rounds] = is_ahead ? MIN(end_ns, 2 * last_ns - begins_ns[rounds - 2]) : end_ns;
    }
    for (uint32_t i = 0; i <= rounds; i++)
        host->marks[i] = graph_point_at(graph, host - graph->lanes.at, begins_ns[i]);
}

/* `numbers` is NULL if the rounds are not steps. */
static void mark_hosts(Graph *graph, const uint32_t *numbers, uint32_t first_number)
{
    VEC_EACH(lane, &graph->lanes) {
        uint32_t host = graph->traces[lane->trace].host;
        if (!lane->marks || host == INDEX_NONE || graph->lanes.at[host].marks)
            continue;
        Point *marks = graph->lanes.at[host].marks =
            arena_array(graph->arena, Point, graph->rounds + 1);
        for (uint32_t i = 0; i <= graph->rounds; i++)
            marks[i] = graph_point_at(graph, host, lane->marks[i].time_ns);
        if (numbers)
            follow_host_steps(graph, &graph->lanes.at[host], numbers, first_number);
    }
}

static void measure_step(Graph *graph)
{
    double total_ns = 0, slowest_ns = 0, count = 0;
    VEC_EACH(lane, &graph->lanes)
        slowest_ns = lane->marks ? MAX(slowest_ns, lane_rounds_ns(graph, lane)) : slowest_ns;
    VEC_EACH(lane, &graph->lanes) {
        if (!lane->marks)
            continue;
        lane->is_apart = slowest_ns - lane_rounds_ns(graph, lane) > slowest_ns / graph->rounds;
        total_ns += lane->is_apart ? 0 : lane_rounds_ns(graph, lane);
        count += !lane->is_apart;
    }
    if (slowest_ns > 0) {
        graph->step_ns = (graph->is_coupled ? total_ns / count : slowest_ns) / graph->rounds;
        return;
    }
    graph->rounds = 0;
    VEC_EACH(lane, &graph->lanes)
        lane->marks = NULL;
}

/* In a summary of format 1, the steps of a CPU that ran behind its host are the host's. */
static bool steps_follow_execution(const Graph *graph)
{
    const Pod *pod = graph->pod;
    bool runs_ahead = false;
    VEC_EACH(core, &pod->cores)
        runs_ahead |= core->data->async_dispatch;
    return !(graph->is_coarse && runs_ahead && pod->hardware <= XPROF__HARDWARE_TYPE__CPU_ONLY);
}

/* Inferred steps that mostly end in no collective are the micro-batches of a longer step. */
static bool steps_are_micro_batches(const Pod *pod)
{
    bool are_inferred = true;
    VEC_EACH(trace, &pod->traces)
        are_inferred &= trace->profile->step_source != PODPROF__PROFILE__STEP_SOURCE__MARKED;
    g_auto(Index) meeting_steps = {0};
    VEC_EACH(meeting, &pod->meetings) {
        if (meeting->step != INDEX_NONE && meeting->end - meeting->first > 1)
            index_add(&meeting_steps, meeting->step, 0, 0);
    }
    return are_inferred && meeting_steps.count > COMMON_ROUNDS_WANTED &&
           meeting_steps.count * 5 < pod->steps.count * 3;
}

void graph_mark_rounds(Graph *graph)
{
    const Pod *pod = graph->pod;
    g_autofree Marks *marks = g_new0(Marks, graph->lanes.count + 1);
    g_autofree uint32_t *numbers = number_steps(pod);
    /* A process group's calls come many to a step, so they cannot stand for one. */
    bool by_steps =
        !pod->meetings.count || pod->participants.at[0].launch->of_group ||
        (pod->steps.count && steps_follow_execution(graph) && !steps_are_micro_batches(pod));
    if (!by_steps)
        mark_launches(graph, marks);
    VEC_EACH(lane, &graph->lanes) {
        if (by_steps && !lane_is_host(lane))
            mark_steps(graph, lane, numbers, &marks[lane - graph->lanes.at]);
    }
    MarkRange range = choose_range(graph, marks);
    graph->rounds = range.last - range.first;
    for (uint32_t lane = 0; lane < graph->lanes.count; lane++) {
        graph->lanes.at[lane].marks = place_marks(graph, lane, &marks[lane], range);
        VEC_FREE(&marks[lane]);
    }
    measure_step(graph);
    mark_hosts(graph, by_steps ? numbers : NULL, range.first);
    graph->round_steps = by_steps ? arena_array(graph->arena, uint32_t, graph->rounds) : NULL;
    for (uint32_t step = 0; by_steps && step < pod->steps.count; step++) {
        if (numbers[step] - range.first < graph->rounds)
            graph->round_steps[numbers[step] - range.first] = step;
    }
}
