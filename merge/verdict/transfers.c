/* Traces do not say which group a core is in, but a group's calls end together. So cores are sorted
 * by how long after the op's earliest end theirs usually comes, and parted at the gaps. */
#include "merge/verdict/transfers.h"

#include <math.h>

#include "common/statistics.h"

typedef struct {
    uint32_t lane;
    double lag_ns;
} Lag;

typedef VEC(Lag) Lags;

typedef struct {
    const char *module;
    VEC(const Collective *) instances;
} Op;

typedef struct {
    const Graph *graph;
    Arena *arena;
    VEC(Transfer) found;
    uint32_t *transfer_of_lane, *times_last; /* by lane, for the op at hand */
} Meter;

static int compare_lags(const void *left, const void *right)
{
    const Lag *a = left, *b = right;
    return COMPARE(a->lag_ns, b->lag_ns) ?: COMPARE(a->lane, b->lane);
}

static int compare_lanes_then_lags(const void *left, const void *right)
{
    return COMPARE(((const Lag *)left)->lane, ((const Lag *)right)->lane)
               ?: compare_lags(left, right);
}

/* One for each lane, by rising lag. */
static Lags usual_lags(const Graph *graph, const Op *op)
{
    Lags lags = {0};
    VEC_EACH(instance, &op->instances) {
        uint32_t first = (*instance)->first_point, end = first + (*instance)->count;
        int64_t earliest_ns = INT64_MAX;
        for (uint32_t i = first; i < end; i++)
            earliest_ns = MIN(earliest_ns, graph->call_ends_ns[i]);
        for (uint32_t i = first; i < end; i++)
            VEC_PUSH(&lags, (Lag){graph->points.at[i].lane, graph->call_ends_ns[i] - earliest_ns});
    }
    VEC_SORT(&lags, compare_lanes_then_lags);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < lags.count; first = end) {
        while (end < lags.count && lags.at[end].lane == lags.at[first].lane)
            end++;
        lags.at[kept++] = lags.at[(first + end) / 2];
    }
    lags.count = kept;
    VEC_SORT(&lags, compare_lags);
    return lags;
}

static const Podprof__CollectiveOp *find_facts(const Graph *graph, const Op *op)
{
    const Collective *example = op->instances.at[0];
    const Lane *lane = &graph->lanes.at[graph->points.at[example->first_point].lane];
    const Podprof__Profile *profile = graph->pod->traces.at[lane->trace].profile;
    for (size_t i = 0; i < profile->n_collective_ops; i++) {
        const Podprof__CollectiveOp *facts = profile->collective_ops[i];
        if (g_str_equal(facts->name, example->op) && g_str_equal(facts->module, op->module))
            return facts;
    }
    return NULL;
}

static void add_transfer(Meter *meter, Transfer transfer, Lag *lags, size_t count)
{
    transfer.lanes = arena_array(meter->arena, uint32_t, count);
    transfer.lane_count = count;
    SORT(lags, count, compare_lanes_then_lags);
    for (size_t i = 0; i < count; i++) {
        transfer.lanes[i] = lags[i].lane;
        meter->transfer_of_lane[lags[i].lane] = meter->found.count;
        meter->times_last[lags[i].lane] = 0;
    }
    VEC_PUSH(&meter->found, transfer);
}

/* A gap counts only where it leaves whole groups on both sides. */
static void part_cores(Meter *meter, const Op *op)
{
    const Graph *graph = meter->graph;
    Transfer shared = {op->module, op->instances.at[0]->op, find_facts(graph, op),
                       .is_message = op->instances.at[0]->is_message};
    uint32_t size = shared.facts ? shared.facts->group_size : 0;
    Lags lags = usual_lags(graph, op);
    for (size_t first = 0, end = 1; end <= lags.count; end++) {
        bool is_whole = size ? (end - first) % size == 0 : end - first > 1 && lags.count - end > 1;
        if (end < lags.count &&
            (!is_whole || lags.at[end].lag_ns - lags.at[end - 1].lag_ns <= graph->end_doubt_ns))
            continue;
        add_transfer(meter, shared, lags.at + first, end - first);
        first = end;
    }
    VEC_FREE(&lags);
}

typedef struct {
    double shortest_ns, total_ns;
    uint32_t cores, shortest_lane;
} CallSum;

static void sum_instance(const Meter *meter, const Collective *instance, size_t first,
                         CallSum *sums)
{
    const Graph *graph = meter->graph;
    for (uint32_t i = instance->first_point; i < instance->first_point + instance->count; i++) {
        const Point *arrival = &graph->points.at[i];
        CallSum *sum = &sums[meter->transfer_of_lane[arrival->lane] - first];
        double length_ns = graph->call_lengths_ns[i];
        if (!sum->cores++ || length_ns < sum->shortest_ns) {
            sum->shortest_ns = length_ns;
            sum->shortest_lane = arrival->lane;
        }
        sum->total_ns += length_ns;
    }
}

/* A call that some core lacks, at the window's edge, may lack its last arrival. */
static void measure_calls(Meter *meter, const Op *op, size_t first)
{
    size_t count = meter->found.count - first, instances = op->instances.count;
    g_autofree CallSum *sums = g_new(CallSum, count + 1);
    g_autofree double *times_ns = g_new(double, count *instances + 1);
    VEC_EACH(instance, &op->instances) {
        memset(sums, 0, count * sizeof *sums);
        sum_instance(meter, *instance, first, sums);
        for (size_t i = 0; i < count; i++) {
            Transfer *transfer = &meter->found.at[first + i];
            const CallSum *sum = &sums[i];
            if (sum->cores < transfer->lane_count)
                continue;
            times_ns[i * instances + transfer->calls++] = sum->shortest_ns;
            transfer->transfer_ns += (sum->shortest_ns - transfer->transfer_ns) / transfer->calls;
            double wait_ns = sum->total_ns / sum->cores - sum->shortest_ns;
            transfer->wait_ns += (wait_ns - transfer->wait_ns) / transfer->calls;
            if (++meter->times_last[sum->shortest_lane] > transfer->times_last) {
                transfer->times_last++;
                transfer->last_lane = sum->shortest_lane;
            }
        }
    }
    size_t kept = first;
    for (size_t i = 0; i < count; i++) {
        Transfer transfer = meter->found.at[first + i];
        transfer.usual_transfer_ns = median_in_place(times_ns + i * instances, transfer.calls);
        if (transfer.calls)
            meter->found.at[kept++] = transfer;
    }
    meter->found.count = kept;
}

Transfers transfers_measure(const Graph *graph, Arena *arena)
{
    const Pod *pod = graph->pod;
    g_autofree Op *ops = g_new0(Op, graph->collectives.count + 1);
    g_auto(Names) names = {0};
    g_auto(Index) positions = {0};
    VEC_EACH(instance, &graph->collectives) {
        const char *module =
            pod->participants.at[pod->meetings.at[instance->meeting].first].launch->module;
        Op *op = &ops[index_add(&positions, names_intern(&names, arena, module, strlen(module)),
                                names_intern(&names, arena, instance->op, strlen(instance->op)),
                                positions.count)];
        op->module = module;
        VEC_PUSH(&op->instances, instance);
    }
    g_autofree uint32_t *transfer_of_lane = g_new0(uint32_t, graph->lanes.count + 1),
                        *times_last = g_new0(uint32_t, graph->lanes.count + 1);
    Meter meter = {graph, arena, .transfer_of_lane = transfer_of_lane, .times_last = times_last};
    for (Op *op = ops; op->instances.count; op++) {
        size_t first = meter.found.count;
        part_cores(&meter, op);
        measure_calls(&meter, op, first);
        VEC_FREE(&op->instances);
    }
    Transfers found = {arena_array(arena, Transfer, meter.found.count + 1)};
    VEC_EACH(transfer, &meter.found)
        found.at[found.count++] = *transfer;
    VEC_FREE(&meter.found);
    return found;
}
