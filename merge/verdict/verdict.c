#include "merge/verdict/verdict.h"

#include "common/statistics.h"
#include "common/text.h"
#include "merge/verdict/cause.h"
#include "merge/verdict/matches.h"
#include "merge/verdict/sentences.h"
#include "merge/views/breakdown.h"
#include "proto/message.h"

#define PS_PER_MS 1e9
#define OBSERVATION_SHARE 0.05
#define COMMUNICATION_BOUND_SHARE 0.50

enum { VERDICT_FORMAT = 1, MIN_ROUNDS = 4 };

typedef struct {
    const Pod *pod;
    Arena *arena;
    Rounds rounds;
    Podprof__Verdict *out;
} Court;

/* Steps can leave gaps between them, so this goes from start to start where it can. */
static double pace_ps(const Podprof__Core *core, const Podprof__Profile *profile)
{
    double total = 0;
    size_t count = 0;
    for (size_t i = 1; i < core->n_steps; i++) {
        const Podprof__CoreStep *step = core->steps[i], *before = core->steps[i - 1];
        if (step->step == before->step + 1 && !profile->malformed_steps) {
            total += step->begin_ps - before->begin_ps;
            count++;
        }
    }
    for (size_t i = 0; !count && i < core->n_steps; i++)
        total += (double)core->steps[i]->duration_ps / core->n_steps;
    return total / MAX(count, 1);
}

static void describe_steps(Court *court)
{
    const Pod *pod = court->pod;
    g_autofree double *paces = g_new(double, pod->cores.count + 1);
    size_t count = 0;
    bool runs_ahead = false;
    VEC_EACH(core, &pod->cores) {
        const Podprof__Profile *profile = pod->traces.at[core->trace].profile;
        if (!core->data->n_steps || core->data->is_sparse_core)
            continue;
        paces[count++] = pace_ps(core->data, profile);
        runs_ahead |= core->data->async_dispatch;
        court->out->steps = MAX(court->out->steps, profile->n_steps);
        court->out->steps_inferred |=
            profile->step_source == PODPROF__PROFILE__STEP_SOURCE__INFERRED;
    }
    /* A host that runs ahead marks steps faster than they happen; their collectives tell the truth.
     */
    bool paced_by_collectives = court->rounds.have_collectives && court->rounds.are_steps &&
                                court->rounds.period > 0 && runs_ahead;
    court->out->step_time_ms =
        (paced_by_collectives ? court->rounds.period : median_in_place(paces, count)) / PS_PER_MS;
    court->out->steps_paired_by = (char *)pairing_name(pod->step_pairing);
}

static bool mentions_loss(char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasestr(texts[i], "dropped") || strcasestr(texts[i], "too many"))
            return true;
    }
    return false;
}

static uint32_t rounds_of_core(const Rounds *rounds, size_t core)
{
    uint32_t count = 0;
    for (size_t round = 0; round < rounds->count; round++)
        count += effort_is_compared(effort_at(rounds, round, core));
    return count;
}

static uint32_t rounds_of_trace(const Rounds *rounds, const PodTrace *trace)
{
    uint32_t most = 0;
    for (uint32_t core = trace->first_core; core < trace->end_core; core++)
        most = MAX(most, rounds_of_core(rounds, core));
    return most;
}

/* A host that lost events seems to wait less, which is just how a straggler looks. */
static char *obstacle(const Court *court)
{
    const Pod *pod = court->pod;
    uint32_t most = 0;
    VEC_EACH(trace, &pod->traces) {
        const Podprof__Profile *profile = trace->profile;
        if (mentions_loss(profile->warnings, profile->n_warnings) ||
            mentions_loss(profile->errors, profile->n_errors))
            return arena_printf(court->arena,
                                "the profiler of %s dropped events; capture a shorter window, or "
                                "raise its limits with --option",
                                trace->name);
        most = MAX(most, rounds_of_trace(&court->rounds, trace));
    }
    if (pod->cores.count < 2)
        return "there is only one host or device, and nothing to compare it with";
    if (most >= MIN_ROUNDS)
        return "";
    if (!pod->steps.count && !court->rounds.have_collectives)
        return "there are no steps or collectives to compare";
    return arena_printf(court->arena,
                        "%u whole step%s can be compared, and it takes %d; capture for "
                        "longer, as with --steps 10",
                        most, plural(most), MIN_ROUNDS);
}

static Podprof__Finding *new_finding(const Court *court, Podprof__Finding__Kind kind,
                                     double cost_ps, double share)
{
    Podprof__Finding *finding = MESSAGE_NEW(court->arena, podprof__finding);
    finding->kind = kind;
    finding->cost_ms_per_step = cost_ps / PS_PER_MS;
    finding->cost_share = share;
    finding->evidence = MESSAGE_NEW(court->arena, podprof__evidence);
    return finding;
}

static void file_finding(Court *court, Podprof__Finding *finding, bool certain)
{
    if (certain && finding->cost_share >= court->out->min_effect)
        MESSAGE_APPEND(court->arena, court->out, findings, finding);
    else if (finding->cost_share >= MIN(OBSERVATION_SHARE, court->out->min_effect))
        MESSAGE_APPEND(court->arena, court->out, observations, finding);
}

static void name_culprits(const Court *court, const Straggler *straggler, Podprof__Finding *finding)
{
    const Pod *pod = court->pod;
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    VEC_EACH(core, &pod->cores) {
        if (!straggler->cores[core - pod->cores.at])
            continue;
        const PodTrace *trace = &pod->traces.at[core->trace];
        const Podprof__TraceRecord *record = trace->input->record;
        if (!finding->n_traces || finding->traces[finding->n_traces - 1] != trace->name)
            MESSAGE_APPEND(court->arena, finding, traces, trace->name);
        if (record && record->node[0] && g_hash_table_add(nodes, record->node))
            MESSAGE_APPEND(court->arena, finding, nodes, record->node);
        if (pod->hardware != XPROF__HARDWARE_TYPE__CPU_ONLY &&
            g_hash_table_add(named, core->data->name))
            MESSAGE_APPEND(court->arena, finding, devices, core->data->name);
    }
}

/* Where hosts run ahead of their work, the peers' own host time hides inside their waits. Only what
 * the straggler does beyond that would be saved. */
static double cost_of(const Court *court, const Straggler *straggler, const Cause *cause)
{
    bool hidden_work = court->pod->cores.at[straggler->occasions[0].core].data->async_dispatch &&
                       straggler->pattern == PODPROF__FINDING__PATTERN__STEADY;
    return hidden_work && cause->all_extra > 0 ? MIN(straggler->cost, cause->all_extra)
                                               : straggler->cost;
}

static void judge_straggler(Court *court, const Straggler *straggler)
{
    Cause cause = cause_find(&court->rounds, straggler, court->arena);
    double cost = cost_of(court, straggler, &cause);
    Podprof__Finding *finding =
        new_finding(court, PODPROF__FINDING__KIND__STRAGGLER, cost, cost / court->rounds.period);
    name_culprits(court, straggler, finding);
    finding->pattern = straggler->pattern;
    finding->cause = cause.name;
    finding->cause_kind = cause.kind;
    Podprof__Evidence *evidence = finding->evidence;
    evidence->steps_compared = straggler->rounds_compared;
    evidence->steps_late = straggler->rounds_late;
    evidence->cause_extra_ms = cause.extra / PS_PER_MS;
    evidence->noise_ms = straggler->noise / PS_PER_MS;
    for (size_t i = 0; i < straggler->occasion_count; i++) {
        const Effort *effort =
            effort_at(&court->rounds, straggler->occasions[i].round, straggler->occasions[i].core);
        evidence->wait_ms += effort->wait / PS_PER_MS / straggler->occasion_count;
        evidence->peer_wait_ms += effort->peer_wait / PS_PER_MS / straggler->occasion_count;
    }
    file_finding(court, finding, straggler->repeats && straggler->rounds_compared >= MIN_ROUNDS);
}

static void name_everyone(const Court *court, Podprof__Finding *finding)
{
    VEC_EACH(trace, &court->pod->traces) {
        if (trace->first_core < trace->end_core)
            MESSAGE_APPEND(court->arena, finding, traces, trace->name);
    }
}

static void judge_input(Court *court)
{
    const PodTrace *least = NULL;
    Breakdown least_breakdown = {0};
    VEC_EACH(trace, &court->pod->traces) {
        Breakdown breakdown = breakdown_of_trace(court->pod, trace);
        if (breakdown.steps && (!least || breakdown_share(&breakdown, COLUMN_INPUT) <
                                              breakdown_share(&least_breakdown, COLUMN_INPUT))) {
            least = trace;
            least_breakdown = breakdown;
        }
    }
    if (!least)
        return;
    Podprof__Finding *finding =
        new_finding(court, PODPROF__FINDING__KIND__INPUT_BOUND,
                    (double)least_breakdown.column_ps[COLUMN_INPUT] / least_breakdown.steps,
                    breakdown_share(&least_breakdown, COLUMN_INPUT));
    char *stage = cause_slowest_stage(court->pod, least, NULL);
    finding->cause = stage ?: "input";
    finding->cause_kind =
        stage ? PODPROF__FINDING__CAUSE_KIND__TF_DATA_STAGE : PODPROF__FINDING__CAUSE_KIND__INPUT;
    finding->evidence->steps_compared = least->profile->n_steps;
    name_everyone(court, finding);
    file_finding(court, finding, true);
}

/* In each round the core that waits least waits for nobody: its time is the transfer itself. */
static void judge_communication(Court *court)
{
    const Rounds *rounds = &court->rounds;
    double wait = 0, period = 0;
    uint32_t counted = 0, example = 0;
    for (size_t round = 0; round < rounds->count; round++) {
        const Effort *row = effort_at(rounds, round, 0), *least = NULL;
        for (const Effort *effort = row; effort < row + rounds->cores; effort++) {
            if (effort_is_compared(effort) && (!least || effort->wait < least->wait))
                least = effort;
        }
        if (!least)
            continue;
        wait += least->wait;
        period += least->period;
        counted++;
        example = least - row;
    }
    if (!counted || wait <= COMMUNICATION_BOUND_SHARE * period)
        return;
    if (court->out->n_missing) {
        if (!court->out->n_findings)
            court->out->cannot_tell =
                arena_printf(court->arena,
                             "every host that is here waits in collectives for %.0f%% of the step "
                             "or more, perhaps for one that is missing",
                             100 * wait / period);
        return;
    }
    Podprof__Finding *finding = new_finding(court, PODPROF__FINDING__KIND__COMMUNICATION_BOUND,
                                            wait / counted, wait / period);
    finding->cause = matches_longest_op(court->pod, example);
    finding->cause_kind = PODPROF__FINDING__CAUSE_KIND__COLLECTIVE;
    finding->evidence->steps_compared = counted;
    finding->evidence->wait_ms = finding->cost_ms_per_step;
    name_everyone(court, finding);
    file_finding(court, finding, true);
}

static void list_missing(Court *court)
{
    VEC_EACH(absence, &court->pod->inputs->absent)
        MESSAGE_APPEND(court->arena, court->out, missing, absence->name);
    VEC_EACH(trace, &court->pod->traces) {
        if (!court->out->cannot_tell[0] && !rounds_of_trace(&court->rounds, trace))
            MESSAGE_APPEND(court->arena, court->out, missing, trace->name);
    }
}

static double *lateness_by_trace(const Court *court)
{
    const Pod *pod = court->pod;
    double *table = arena_array(court->arena, double, pod->steps.count * pod->traces.count),
           *cell = table;
    for (size_t step = 0; step < pod->steps.count; step++) {
        VEC_EACH(trace, &pod->traces) {
            *cell = NAN;
            for (uint32_t core = trace->first_core;
                 court->rounds.are_steps && core < trace->end_core; core++)
                *cell = fmax(*cell, effort_at(&court->rounds, step, core)->lateness);
            cell++;
        }
    }
    return table;
}

static int costliest_first(const void *left, const void *right)
{
    const Podprof__Finding *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->cost_ms_per_step, a->cost_ms_per_step) ?: COMPARE(a->kind, b->kind) ?: text_compare_natural(a->traces[0], b->traces[0]);
}

Verdict verdict_reach(const Pod *pod, double min_effect, Arena *arena)
{
    Podprof__Verdict *out = MESSAGE_NEW(arena, podprof__verdict);
    Court court = {pod, arena, rounds_measure(pod, arena), out};
    out->format = VERDICT_FORMAT;
    out->min_effect = min_effect;
    out->collectives = matches_describe(pod, arena);
    out->cannot_tell = obstacle(&court);
    describe_steps(&court);
    list_missing(&court);
    if (!out->cannot_tell[0]) {
        Stragglers stragglers =
            stragglers_find(&court.rounds, MIN(OBSERVATION_SHARE, min_effect), arena);
        VEC_EACH(straggler, &stragglers)
            judge_straggler(&court, straggler);
        VEC_FREE(&stragglers);
        judge_communication(&court);
    }
    judge_input(&court);
    SORT(out->findings, out->n_findings, costliest_first);
    SORT(out->observations, out->n_observations, costliest_first);
    sentences_write(out, arena);
    return (Verdict){out, lateness_by_trace(&court)};
}
