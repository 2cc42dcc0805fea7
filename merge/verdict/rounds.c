#include "merge/verdict/rounds.h"

#include "common/statistics.h"

/* Hosts whose mean steps agree this well are held together by something that we do not see. */
#define LOCKSTEP_TOLERANCE 0.02

/* A core's collectives in one round. */
typedef struct {
    int64_t wait_ps, end_ps;
    uint64_t calls;
} Attendance;

static void allocate(Rounds *rounds, size_t count, Arena *arena)
{
    rounds->count = count;
    rounds->efforts = arena_array(arena, Effort, count * rounds->cores);
    for (size_t i = 0; i < count * rounds->cores; i++)
        rounds->efforts[i] = (Effort){.work = NAN, .lateness = NAN};
}

static const Podprof__Launch *first_launch(const Pod *pod, const Meeting *meeting)
{
    return pod->participants.at[meeting->first].launch;
}

static const char *longest_waited_module(const Pod *pod, Arena *arena)
{
    g_auto(Names) modules = {0};
    g_autofree double *wait_ps = g_new0(double, pod->meetings.count);
    uint32_t longest = 0;
    VEC_EACH(meeting, &pod->meetings) {
        const char *name = first_launch(pod, meeting)->module;
        uint32_t module = names_intern(&modules, arena, name, strlen(name));
        for (uint32_t i = meeting->first; i < meeting->end; i++)
            wait_ps[module] += pod->participants.at[i].launch->wait_ps;
        if (wait_ps[module] > wait_ps[longest])
            longest = module;
    }
    return modules.texts.count ? modules.texts.at[longest] : "";
}

/* Where launches cannot be tied to steps, each run of the main program closes a round. */
static uint32_t *number_meetings(Rounds *rounds, Arena *arena)
{
    const Pod *pod = rounds->pod;
    uint32_t *round_of = g_new(uint32_t, pod->meetings.count), count = 0;
    size_t in_steps = 0;
    VEC_EACH(meeting, &pod->meetings)
        in_steps += meeting->step != INDEX_NONE;
    rounds->are_steps = in_steps * 3 >= pod->meetings.count;
    const char *closing = rounds->are_steps ? NULL : longest_waited_module(pod, arena);
    VEC_EACH(meeting, &pod->meetings) {
        round_of[meeting - pod->meetings.at] = closing ? count : meeting->step;
        count += closing && g_str_equal(first_launch(pod, meeting)->module, closing);
    }
    allocate(rounds, closing ? count : pod->steps.count, arena);
    return round_of;
}

static Attendance *take_attendance(const Rounds *rounds, const uint32_t *round_of)
{
    const Pod *pod = rounds->pod;
    Attendance *table = g_new0(Attendance, rounds->count * rounds->cores + 1);
    VEC_EACH(meeting, &pod->meetings) {
        for (uint32_t i = meeting->first; i < meeting->end; i++) {
            Participant who = pod->participants.at[i];
            uint32_t round = rounds->are_steps ? pod_step_of_launch(pod, who) : INDEX_NONE;
            if (round == INDEX_NONE)
                round = round_of[meeting - pod->meetings.at];
            if (round >= rounds->count)
                continue;
            Attendance *cell = &table[round * rounds->cores + who.core];
            cell->end_ps = cell->calls ? MAX(cell->end_ps, who.launch->end_ps) : who.launch->end_ps;
            cell->wait_ps += who.launch->wait_ps;
            for (size_t op = 0; op < who.launch->n_counts; op++)
                cell->calls += who.launch->counts[op];
        }
    }
    return table;
}

/* A round at the window's edge may have lost some of its calls. */
static void measure_core(Rounds *rounds, const Attendance *table, size_t core, double *scratch)
{
    size_t attended = 0, first = 0, last = 0;
    for (size_t round = 0; round < rounds->count; round++) {
        if (!table[round * rounds->cores + core].calls)
            continue;
        first = attended ? first : round;
        last = round;
        scratch[attended++] = table[round * rounds->cores + core].calls;
    }
    double usual_calls = floor(median_in_place(scratch, attended));
    for (size_t round = first + 1; round <= last; round++) {
        const Attendance *now = &table[round * rounds->cores + core], *before = now - rounds->cores;
        double period = now->end_ps - before->end_ps;
        if (now->calls && before->calls && period > 0 &&
            (round < last || now->calls >= usual_calls))
            *effort_at(rounds, round, core) =
                (Effort){period, now->wait_ps, MAX(period - now->wait_ps, 0), NAN};
    }
}

static void measure_by_collectives(Rounds *rounds, Arena *arena)
{
    g_autofree uint32_t *round_of = number_meetings(rounds, arena);
    g_autofree Attendance *table = take_attendance(rounds, round_of);
    g_autofree double *scratch = g_new(double, rounds->count + 1);
    for (size_t core = 0; core < rounds->cores; core++) {
        if (!rounds->pod->cores.at[core].data->is_sparse_core)
            measure_core(rounds, table, core, scratch);
    }
}

static bool in_lockstep(const Pod *pod)
{
    double least = INFINITY, most = 0;
    VEC_EACH(core, &pod->cores) {
        size_t steps = core->data->n_steps;
        if (steps < 2 || core->data->is_sparse_core)
            continue;
        double pace =
            (double)(core->data->steps[steps - 1]->begin_ps - core->data->steps[0]->begin_ps) /
            (steps - 1);
        least = MIN(least, pace);
        most = MAX(most, pace);
    }
    return most - least <= LOCKSTEP_TOLERANCE * most;
}

/* With no collectives a slow host takes longer steps, unless all keep step by other means; then it
 * is the one with the least idle time. */
static void measure_by_steps(Rounds *rounds, Arena *arena)
{
    const Pod *pod = rounds->pod;
    bool lockstep = in_lockstep(pod);
    rounds->are_steps = true;
    allocate(rounds, pod->steps.count, arena);
    VEC_EACH(core, &pod->cores) {
        const uint32_t *pod_steps = pod->traces.at[core->trace].pod_steps;
        for (size_t i = 0; i + 1 < core->data->n_steps && !core->data->is_sparse_core; i++) {
            const Podprof__CoreStep *step = core->data->steps[i], *next = core->data->steps[i + 1];
            double period = next->begin_ps - step->begin_ps;
            double work = lockstep ? step->duration_ps - step->time_ps[TIME_UNKNOWN] : period;
            if (period > 0 && pod_steps[next->step] == pod_steps[step->step] + 1)
                *effort_at(rounds, pod_steps[step->step], core - pod->cores.at) =
                    (Effort){period, 0, work, NAN};
        }
    }
}

/* The median of `sorted` once `own`, which is among them, is taken out. */
static double median_of_others(const double *sorted, size_t count, double own)
{
    size_t low = (count - 2) / 2, high = (count - 1) / 2;
    return (sorted[low + (own <= sorted[low])] + sorted[high + (own <= sorted[high])]) / 2;
}

static void compare_cores(Rounds *rounds)
{
    g_autofree double *works = g_new(double, rounds->cores + 1),
                      *waits = g_new(double, rounds->cores + 1);
    size_t measured = 0;
    for (size_t round = 0; round < rounds->count; round++) {
        Effort *row = effort_at(rounds, round, 0);
        size_t present = 0;
        for (const Effort *effort = row; effort < row + rounds->cores; effort++) {
            if (isnan(effort->work))
                continue;
            rounds->period += effort->period;
            works[present] = effort->work;
            waits[present++] = effort->wait;
        }
        measured += present;
        SORT(works, present, compare_doubles);
        SORT(waits, present, compare_doubles);
        for (Effort *effort = row; present > 1 && effort < row + rounds->cores; effort++) {
            effort->lateness = effort->work - median_of_others(works, present, effort->work);
            effort->peer_wait = median_of_others(waits, present, effort->wait);
        }
    }
    rounds->period /= MAX(measured, 1);
}

Rounds rounds_measure(const Pod *pod, Arena *arena)
{
    Rounds rounds = {pod, .cores = pod->cores.count,
                     .have_collectives = pod->launch_pairing != PAIRED_NOTHING};
    if (rounds.have_collectives)
        measure_by_collectives(&rounds, arena);
    else
        measure_by_steps(&rounds, arena);
    compare_cores(&rounds);
    return rounds;
}
