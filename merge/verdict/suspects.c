/* Cores are compared with cores and hosts with hosts. The yardstick is a fast lane and not the
 * median, so a slow majority shows too. */
#include "merge/verdict/suspects.h"

#include <math.h>

#include "common/statistics.h"
#include "merge/verdict/stage_work.h"

#define FAST_LANE_QUANTILE 0.10
#define USUAL_ROUND_QUANTILE 0.25
/* Shares of the step below which nothing is a suspect. */
#define MIN_STEADY_SHARE 0.02
#define MIN_SPIKE_SHARE 0.05
#define SPIKE_DEVIATIONS 6
/* A pause of all lanes, such as for compiling, differs between them by up to this share. */
#define PAUSE_VARIATION 0.5
#define STEADY_STANDARD_ERRORS 3.5
/* Lanes are uneven if they vary by this share of their own time, and by this share of the step. */
#define UNEVEN_VARIATION 0.10
#define UNEVEN_STEP_SHARE 0.025
/* Cores that spike several at a time, or in most rounds, have uneven work. */
#define UNEVEN_HOSTS_AT_ONCE 1.3

typedef struct {
    const Lane *lane;
    double *own_ns, *spike_ns; /* by round; the first includes the second */
    double *jitter_ns;         /* and this: by how much it outlasts a pause of all lanes */
    double usual_ns, level_ns; /* a low round, and the mean without spikes */
    float *spike_cuts_ns;      /* by segment of the lane; NULL without spikes */
    bool is_steadily_slow;
} Row;

typedef struct {
    const Graph *graph;
    Arena *arena;
    Suspects *found;
    bool of_hosts;
    VEC(Row) rows;
    double *scratch; /* as long as the rows or the rounds */
    double mean_level_ns;
    const Row *slowest;
} Table;

static double quantile_in_place(double *values, size_t count, double quantile)
{
    SORT(values, count, compare_doubles);
    return values[(size_t)(quantile * (count - 1))];
}

/* Returns the lanes' noise, from their lower rounds, which delays do not reach. */
static double measure_usual_rounds(Table *table)
{
    /* Between a normal distribution's 5th and 35th percentiles. */
    const double deviations_apart = 1.26;
    size_t rounds = table->graph->rounds;
    g_autofree double *noises = g_new(double, table->rows.count);
    VEC_EACH(row, &table->rows) {
        memcpy(table->scratch, row->own_ns, rounds * sizeof(double));
        row->usual_ns = quantile_in_place(table->scratch, rounds, USUAL_ROUND_QUANTILE);
        noises[row - table->rows.at] = (table->scratch[(size_t)ceil(0.35 * (rounds - 1))] -
                                        table->scratch[(size_t)(0.05 * (rounds - 1))]) /
                                       deviations_apart;
    }
    return quantile_in_place(noises, table->rows.count, 0.5);
}

/* What all lanes lose in one round is nobody's spike. Returns how many hosts spike at a time. */
static double find_spikes(Table *table, double least_ns)
{
    double spiking_hosts = 0, spiking_rounds = 0;
    for (uint32_t round = 0; round < table->graph->rounds; round++) {
        VEC_EACH(row, &table->rows)
            table->scratch[row - table->rows.at] = row->own_ns[round] - row->usual_ns;
        double shared_ns =
            MAX(quantile_in_place(table->scratch, table->rows.count, FAST_LANE_QUANTILE), 0);
        uint32_t last_trace = INDEX_NONE;
        VEC_EACH(row, &table->rows) {
            double spike_ns = row->own_ns[round] - row->usual_ns - shared_ns;
            bool is_jitter =
                shared_ns > row->usual_ns / 2 && spike_ns < PAUSE_VARIATION * shared_ns;
            row->jitter_ns[round] = is_jitter ? MAX(spike_ns, 0) : 0;
            spike_ns -= row->jitter_ns[round];
            row->spike_ns[round] = spike_ns > least_ns ? spike_ns : 0;
            spiking_hosts += spike_ns > least_ns && row->lane->trace != last_trace;
            last_trace = spike_ns > least_ns ? row->lane->trace : last_trace;
        }
        spiking_rounds += last_trace != INDEX_NONE;
    }
    return spiking_hosts / MAX(spiking_rounds, 1);
}

static double calm_ns(const Row *row, uint32_t round)
{
    return row->own_ns[round] - row->spike_ns[round] - row->jitter_ns[round];
}

static void measure_levels(Table *table)
{
    table->mean_level_ns = 0;
    table->slowest = table->rows.at;
    VEC_EACH(row, &table->rows) {
        row->level_ns = 0;
        for (uint32_t round = 0; round < table->graph->rounds; round++)
            row->level_ns += calm_ns(row, round) / table->graph->rounds;
        table->mean_level_ns += row->level_ns / table->rows.count;
        table->slowest = row->level_ns > table->slowest->level_ns ? row : table->slowest;
    }
}

/* How far the round's lanes are from their levels, on average. */
static double round_shift_ns(const Table *table, uint32_t round)
{
    double total_ns = 0;
    VEC_EACH(row, &table->rows)
        total_ns += calm_ns(row, round) - row->level_ns;
    return total_ns / table->rows.count;
}

static bool varies_widely(const Table *table)
{
    const Graph *graph = table->graph;
    double squares = 0;
    for (uint32_t round = 0; round < graph->rounds; round++) {
        double shift_ns = round_shift_ns(table, round);
        VEC_EACH(row, &table->rows)
            squares += pow(calm_ns(row, round) - row->level_ns - shift_ns, 2);
    }
    return sqrt(squares / (table->rows.count - 1) / (graph->rounds - 1)) >=
           MAX(UNEVEN_VARIATION * table->mean_level_ns, UNEVEN_STEP_SHARE * graph->step_ns);
}

static uint32_t count_spiking_rounds(const Table *table)
{
    uint32_t any = 0;
    for (uint32_t round = 0; round < table->graph->rounds; round++) {
        bool spiked = false;
        VEC_EACH(row, &table->rows)
            spiked |= row->spike_ns[round] > 0;
        any += spiked;
    }
    return any;
}

/* Whether spikes hit other hosts in other rounds, and not the same ones together. */
static bool spikes_move(const Table *table)
{
    uint32_t most = 0;
    VEC_EACH(row, &table->rows) {
        uint32_t own = 0;
        for (uint32_t round = 0; round < table->graph->rounds; round++)
            own += row->spike_ns[round] > 0;
        most = MAX(most, own);
    }
    return most < MOVING_BELOW_SHARE * count_spiking_rounds(table);
}

static Suspect *open_suspect(const Table *table, const Row *row, Slowness slowness)
{
    Suspects *found = table->found;
    VEC_PUSH(&found->all,
             (Suspect){row->lane, row->lane, slowness,
                       .is_late = arena_array(table->arena, bool, table->graph->rounds),
                       .first_cut = found->cuts.count});
    return &VEC_LAST(&found->all);
}

static LaneRounds usual_round(const Row *row)
{
    uint32_t round = 0;
    while (row->own_ns[round] != row->usual_ns)
        round++;
    return (LaneRounds){row->lane, round, round + 1};
}

static void add_spikes(const Table *table, Row *row)
{
    Suspect *suspect = NULL;
    uint32_t spikes = 0;
    for (uint32_t round = 0; round < table->graph->rounds; round++) {
        if (!row->spike_ns[round])
            continue;
        suspect = suspect ?: open_suspect(table, row, SLOW_IN_SPIKES);
        Excess excess =
            own_time_cut_towards(table->graph, (LaneRounds){row->lane, round, round + 1},
                                 usual_round(row), row->spike_ns[round], &table->found->cuts);
        suspect->excess = excess.extra_ns > suspect->excess.extra_ns ? excess : suspect->excess;
        suspect->is_late[round] = true;
        suspect->extra_ns += (row->spike_ns[round] - suspect->extra_ns) / ++spikes;
        suspect->end_cut = table->found->cuts.count;
    }
    if (!suspect)
        return;
    row->spike_cuts_ns = arena_array(table->arena, float, row->lane->end - row->lane->first);
    for (size_t i = suspect->first_cut; i < suspect->end_cut; i++) {
        const Cut *cut = &table->found->cuts.at[i];
        row->spike_cuts_ns[cut->segment - row->lane->first] += cut->time_ns;
    }
}

/* A core that is its host's thread runs the host's code too. */
static bool is_host_code(const Graph *graph, Excess excess)
{
    LabelKind kind = graph->labels.at[excess.label].label->kind;
    return kind == LABEL(UNTRACED) || kind == LABEL(GC) || kind == LABEL(PYTHON) ||
           kind == LABEL(ANNOTATION);
}

/* Uneven work can be shared out but not taken away, so cores are mended to each round's mean.
 * A host's varying delay can be taken away. */
static void add_uneven(const Table *table)
{
    const Graph *graph = table->graph;
    for (uint32_t round = 0; round < graph->rounds; round++)
        table->scratch[round] = round_shift_ns(table, round);
    double level_ns = 0, count = 0;
    VEC_EACH(row, &table->rows) {
        if (!row->is_steadily_slow)
            level_ns += (row->level_ns - level_ns) / ++count;
    }
    VEC_EACH(row, &table->rows) {
        Suspect *suspect = open_suspect(table, row, SLOW_UNEVENLY);
        double own_level_ns = row->is_steadily_slow ? row->level_ns : level_ns;
        uint32_t late = 0, worst = 0;
        for (uint32_t round = 0; round < graph->rounds; round++)
            worst = row->own_ns[round] > row->own_ns[worst] ? round : worst;
        suspect->excess = own_time_cut_towards(graph, (LaneRounds){row->lane, worst, worst + 1},
                                               usual_round(row), 0, &table->found->cuts);
        bool is_delay = table->of_hosts || is_host_code(graph, suspect->excess);
        for (uint32_t round = 0; round < graph->rounds; round++) {
            double extra_ns = is_delay ? MAX(calm_ns(row, round) - row->usual_ns, 0)
                                       : calm_ns(row, round) - own_level_ns - table->scratch[round];
            if (row->own_ns[round] > 0)
                own_time_cut_evenly(graph, (LaneRounds){row->lane, round, round + 1},
                                    extra_ns / row->own_ns[round], &table->found->cuts);
            if ((suspect->is_late[round] = extra_ns > 0))
                suspect->extra_ns += (extra_ns - suspect->extra_ns) / ++late;
        }
        suspect->end_cut = table->found->cuts.count;
    }
}

/* The layers that long stages give up go to the short ones. The longest has those cuts. */
static void lengthen_short_stages(const Table *table)
{
    VEC_EACH(row, &table->rows) {
        if (row->level_ns > 0 && row->level_ns < table->mean_level_ns)
            own_time_cut_evenly(table->graph, (LaneRounds){row->lane, 0, table->graph->rounds},
                                1 - table->mean_level_ns / row->level_ns, &table->found->cuts);
    }
}

static void add_if_steady(const Table *table, Row *row, const Row *model, bool is_uneven)
{
    const Graph *graph = table->graph;
    double extra_ns = row->level_ns - model->level_ns, squares = 0;
    if (extra_ns < MIN_STEADY_SHARE * graph->step_ns)
        return;
    bool has_more_work = stage_has_more_work(graph, row->lane, model->lane, extra_ns);
    double cut_ns = has_more_work ? row->level_ns - table->mean_level_ns : extra_ns;
    if (cut_ns <= 0)
        return;
    uint32_t rounds = graph->rounds, late = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        table->scratch[round] = calm_ns(row, round) - calm_ns(model, round);
        squares += pow(table->scratch[round] - extra_ns, 2);
        late += table->scratch[round] > extra_ns / 3;
    }
    double noise_ns = sqrt(squares / (rounds - 1) / rounds);
    if (extra_ns < STEADY_STANDARD_ERRORS * noise_ns && (is_uneven || late * 3 < rounds * 2))
        return;
    row->is_steadily_slow = true;
    Suspect *suspect = open_suspect(table, row, SLOW_STEADILY);
    for (uint32_t round = 0; round < rounds; round++)
        suspect->is_late[round] = table->scratch[round] > extra_ns / 3;
    suspect->model = model->lane;
    suspect->extra_ns = extra_ns;
    suspect->noise_ns = noise_ns;
    suspect->has_more_work = has_more_work;
    suspect->excess =
        own_time_cut_towards(graph, (LaneRounds){row->lane, 0, rounds, row->spike_cuts_ns},
                             (LaneRounds){model->lane, 0, rounds, model->spike_cuts_ns},
                             cut_ns * rounds, &table->found->cuts);
    if (has_more_work && row == table->slowest)
        lengthen_short_stages(table);
    suspect->end_cut = table->found->cuts.count;
}

static const Row *fast_row(const Table *table)
{
    VEC_EACH(row, &table->rows)
        table->scratch[row - table->rows.at] = row->level_ns;
    double level_ns = quantile_in_place(table->scratch, table->rows.count, FAST_LANE_QUANTILE);
    const Row *row = table->rows.at;
    while (row->level_ns != level_ns)
        row++;
    return row;
}

static void compare_rows(Table *table)
{
    double noise_ns = measure_usual_rounds(table);
    double at_once = find_spikes(
        table, MAX(SPIKE_DEVIATIONS * noise_ns, MIN_SPIKE_SHARE * table->graph->step_ns));
    measure_levels(table);
    bool move = spikes_move(table);
    bool are_common =
        at_once > UNEVEN_HOSTS_AT_ONCE || count_spiking_rounds(table) * 2 > table->graph->rounds;
    bool is_uneven = varies_widely(table) || (move && !table->of_hosts && are_common);
    if (is_uneven && move) {
        find_spikes(table, INFINITY);
        measure_levels(table);
    }
    const Row *model = fast_row(table);
    VEC_EACH(row, &table->rows)
        add_spikes(table, row);
    VEC_EACH(row, &table->rows)
        add_if_steady(table, row, model, is_uneven);
    if (is_uneven)
        add_uneven(table);
}

static void compare_side(const Graph *graph, bool of_hosts, Arena *arena, Suspects *found)
{
    g_autoptr(Arena) rows = arena_new();
    Table table = {graph, arena, found, of_hosts,
                   .scratch = arena_array(rows, double, MAX(graph->lanes.count, graph->rounds))};
    VEC_EACH(lane, &graph->lanes) {
        if (!lane->marks || lane_is_host(lane) != of_hosts)
            continue;
        VEC_PUSH(&table.rows, (Row){lane, arena_array(rows, double, graph->rounds),
                                    arena_array(rows, double, graph->rounds),
                                    arena_array(rows, double, graph->rounds)});
        own_time_by_round(graph, lane, VEC_LAST(&table.rows).own_ns);
    }
    if (table.rows.count > 1)
        compare_rows(&table);
    VEC_FREE(&table.rows);
}

/* Hosts that keep step by means that were not traced show their waiting as their own time. */
static bool hosts_can_be_compared(const Graph *graph)
{
    bool can = graph->is_coupled;
    VEC_EACH(lane, &graph->lanes)
        can |= lane->marks && !lane_is_host(lane) && !lane_keeps_pace(graph, lane);
    return can;
}

Suspects suspects_find(const Graph *graph, Arena *arena)
{
    Suspects found = {0};
    compare_side(graph, false, arena, &found);
    if (hosts_can_be_compared(graph))
        compare_side(graph, true, arena, &found);
    return found;
}

void suspects_clear(Suspects *suspects)
{
    VEC_FREE(&suspects->all);
    VEC_FREE(&suspects->cuts);
}
