#include "merge/verdict/stragglers.h"

#include "common/statistics.h"

/* A spike is a round in which one host is later than all others by this share of a usual round. */
#define SPIKE_SHARE 0.20
/* Spikes belong to one host if it has more than this share of their time. */
#define DOMINANT_SHARE 0.60
/* A host that is late in fewer of its rounds than this is late intermittently. */
#define STEADY_SHARE 0.70

enum { MIN_SPIKES = 3, MIN_STANDARD_ERRORS = 3 };

typedef struct {
    uint32_t rounds;
    uint32_t rounds_late;
    double mean, error; /* of the lateness */
    bool steady;        /* late beyond chance in most rounds, by enough to matter */
} Record;

typedef struct {
    Occasion occasion;
    double lead; /* over the latest core of any other host */
} Spike;

typedef struct {
    const Rounds *rounds;
    Arena *arena;
    double least_cost;
    Record *records; /* by core */
    VEC(Spike) spikes;
    /* By trace. */
    uint32_t *spike_counts;
    double *spike_time;
} Search;

static uint32_t trace_of(const Search *search, size_t core)
{
    return search->rounds->pod->cores.at[core].trace;
}

/* Among many cores some will look late by luck, so the bar rises with their number. */
static bool late_on_average(const Search *search, const Record *record)
{
    double bar = MAX(MIN_STANDARD_ERRORS, 1 + sqrt(2 * log(search->rounds->cores)));
    return record->mean >= bar * record->error;
}

static Record keep_record(const Search *search, size_t core)
{
    const Rounds *rounds = search->rounds;
    double sum = 0, square_sum = 0;
    uint32_t count = 0;
    for (size_t round = 0; round < rounds->count; round++) {
        const Effort *effort = effort_at(rounds, round, core);
        if (effort_is_compared(effort)) {
            count++;
            sum += effort->lateness;
            square_sum += effort->lateness * effort->lateness;
        }
    }
    if (count < 2)
        return (Record){count};
    double variance = MAX(square_sum - sum * sum / count, 0) / (count - 1);
    Record record = {.rounds = count, .mean = sum / count, .error = sqrt(variance / count)};
    for (size_t round = 0; round < rounds->count; round++)
        record.rounds_late += effort_at(rounds, round, core)->lateness > record.mean / 2;
    record.steady = record.mean >= search->least_cost && late_on_average(search, &record) &&
                    record.rounds_late >= STEADY_SHARE * count;
    return record;
}

static double usual_period(const Rounds *rounds)
{
    VEC(double) periods = {0};
    for (size_t round = 0; round < rounds->count; round++) {
        for (size_t core = 0; core < rounds->cores; core++) {
            if (effort_is_compared(effort_at(rounds, round, core))) {
                VEC_PUSH(&periods, effort_at(rounds, round, core)->period);
                break;
            }
        }
    }
    double median = median_in_place(periods.at, periods.count);
    VEC_FREE(&periods);
    return median;
}

/* On a single host, each device stands for itself. */
static bool are_rivals(const Search *search, size_t a, size_t b)
{
    return search->rounds->pod->traces.count == 1 ? a != b
                                                  : trace_of(search, a) != trace_of(search, b);
}

/* A steady straggler would hide the others' spikes, and pass for one among them. */
static bool may_spike(const Search *search, size_t round, size_t core)
{
    return effort_is_compared(effort_at(search->rounds, round, core)) &&
           !search->records[core].steady;
}

static void find_spike(Search *search, size_t round, double least_lead)
{
    const Effort *row = effort_at(search->rounds, round, 0);
    size_t cores = search->rounds->cores, last = cores;
    for (size_t core = 0; core < cores; core++) {
        if (may_spike(search, round, core) && (last == cores || row[core].work > row[last].work))
            last = core;
    }
    double lead = INFINITY;
    for (size_t core = 0; last < cores && core < cores; core++) {
        if (may_spike(search, round, core) && are_rivals(search, core, last))
            lead = MIN(lead, row[last].work - row[core].work);
    }
    if (!isfinite(lead) || lead < least_lead)
        return;
    VEC_PUSH(&search->spikes, (Spike){{round, last}, lead});
    search->spike_counts[trace_of(search, last)]++;
    search->spike_time[trace_of(search, last)] += lead;
}

static uint32_t compared_rounds(const Search *search)
{
    uint32_t most = 1;
    for (size_t core = 0; core < search->rounds->cores; core++)
        most = MAX(most, search->records[core].rounds);
    return most;
}

static Straggler new_straggler(const Search *search, size_t occasions)
{
    return (Straggler){.occasions = arena_array(search->arena, Occasion, occasions),
                       .cores = arena_array(search->arena, bool, search->rounds->cores)};
}

/* Spikes that no one host owns. */
static bool find_moving(const Search *search, Stragglers *found)
{
    double total = 0, largest = 0;
    for (size_t trace = 0; trace < search->rounds->pod->traces.count; trace++) {
        total += search->spike_time[trace];
        largest = MAX(largest, search->spike_time[trace]);
    }
    uint32_t compared = compared_rounds(search);
    if (search->spikes.count < MIN_SPIKES || largest > DOMINANT_SHARE * total ||
        total / compared < search->least_cost)
        return false;
    Straggler moving = new_straggler(search, search->spikes.count);
    VEC_EACH(spike, &search->spikes) {
        moving.occasions[moving.occasion_count++] = spike->occasion;
        moving.cores[spike->occasion.core] = true;
        moving.lateness +=
            effort_at(search->rounds, spike->occasion.round, spike->occasion.core)->lateness /
            search->spikes.count;
    }
    moving.pattern = PODPROF__FINDING__PATTERN__MOVING;
    moving.cost = total / compared;
    moving.rounds_compared = compared;
    moving.rounds_late = search->spikes.count;
    moving.repeats = true;
    VEC_PUSH(found, moving);
    return true;
}

/* Rare, large delays make their own noise, and count instead by how lopsidedly they fall on one
 * host. Two are enough if they are all that there are, and dominate the window. */
static bool beyond_chance(const Search *search, size_t core)
{
    const Record *record = &search->records[core];
    size_t own = search->spike_counts[trace_of(search, core)], others = search->spikes.count - own;
    size_t other_hosts = MAX(search->rounds->pod->traces.count - 1, 1);
    return late_on_average(search, record) ||
           (own >= MIN_SPIKES && own * other_hosts >= MIN_SPIKES * others) ||
           (own == 2 && !others && record->mean >= SPIKE_SHARE * search->rounds->period);
}

/* For each round, the work of the slowest core that is not suspected. */
static double *work_without(const Search *search, const bool *suspects)
{
    const Rounds *rounds = search->rounds;
    double *slowest = arena_array(search->arena, double, rounds->count);
    for (size_t round = 0; round < rounds->count; round++) {
        slowest[round] = NAN;
        for (size_t core = 0; core < rounds->cores; core++) {
            if (!suspects[core])
                slowest[round] = fmax(slowest[round], effort_at(rounds, round, core)->work);
        }
    }
    return slowest;
}

/* The cost is what the round would shed if the suspects were like the others: it would then wait
 * only for the slowest of those. */
static Straggler describe(const Search *search, size_t core, const double *rest)
{
    const Rounds *rounds = search->rounds;
    const Record *record = &search->records[core];
    Straggler straggler = new_straggler(search, record->rounds);
    double saved = 0, net = 0;
    for (size_t round = 0; round < rounds->count; round++) {
        const Effort *effort = effort_at(rounds, round, core);
        if (!effort_is_compared(effort))
            continue;
        double ahead = isnan(rest[round]) ? effort->lateness : effort->work - rest[round];
        saved += MAX(ahead, 0);
        net += MAX(ahead, effort->lateness);

        straggler.occasions[straggler.occasion_count++] = (Occasion){round, core};
    }
    straggler.cost = MIN(saved, net) / record->rounds;
    straggler.lateness = MAX(record->mean, straggler.cost);
    straggler.noise = record->error;
    straggler.rounds_compared = record->rounds;
    straggler.rounds_late = record->rounds_late;
    straggler.repeats = beyond_chance(search, core);
    straggler.pattern = straggler.rounds_late >= STEADY_SHARE * record->rounds
                            ? PODPROF__FINDING__PATTERN__STEADY
                            : PODPROF__FINDING__PATTERN__INTERMITTENT;
    return straggler;
}

/* A host's late devices make one finding, measured on the latest of them. */
static void find_on_host(const Search *search, const PodTrace *trace, const bool *suspects,
                         const double *rest, Stragglers *found)
{
    uint32_t worst = INDEX_NONE;
    for (uint32_t core = trace->first_core; core < trace->end_core; core++) {
        if (suspects[core] &&
            (worst == INDEX_NONE || search->records[core].mean > search->records[worst].mean))
            worst = core;
    }
    if (worst == INDEX_NONE)
        return;
    Straggler straggler = describe(search, worst, rest);
    for (uint32_t core = trace->first_core; core < trace->end_core; core++)
        straggler.cores[core] =
            suspects[core] && search->records[core].mean >= search->records[worst].mean / 2;
    if (straggler.cost >= search->least_cost)
        VEC_PUSH(found, straggler);
}

/* A delay that moves accounts for all the spikes, and leaves only steady stragglers to find. */
static void find_fixed(const Search *search, bool only_steady, Stragglers *found)
{
    bool *suspects = arena_array(search->arena, bool, search->rounds->cores);
    for (size_t core = 0; core < search->rounds->cores; core++) {
        const Record *record = &search->records[core];
        bool stands_out =
            beyond_chance(search, core) || search->spike_counts[trace_of(search, core)];
        suspects[core] =
            only_steady ? record->steady : record->mean >= search->least_cost && stands_out;
    }
    const double *rest = work_without(search, suspects);
    VEC_EACH(trace, &search->rounds->pod->traces)
        find_on_host(search, trace, suspects, rest, found);
}

Stragglers stragglers_find(const Rounds *rounds, double least_share, Arena *arena)
{
    size_t traces = rounds->pod->traces.count;
    Search search = {rounds,
                     arena,
                     least_share * rounds->period,
                     arena_array(arena, Record, rounds->cores),
                     .spike_counts = arena_array(arena, uint32_t, traces),
                     .spike_time = arena_array(arena, double, traces)};
    for (size_t core = 0; core < rounds->cores; core++)
        search.records[core] = keep_record(&search, core);
    double least_lead = SPIKE_SHARE * usual_period(rounds);
    for (size_t round = 0; round < rounds->count; round++)
        find_spike(&search, round, least_lead);
    Stragglers found = {0};
    bool moving = find_moving(&search, &found);
    find_fixed(&search, moving, &found);
    VEC_FREE(&search.spikes);
    return found;
}
