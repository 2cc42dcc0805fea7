/* Steps that nothing marks: from one launch of a repeating program to the next, or the iterations
 * of a loop inside a tf.function. */
#include "merge/dialect/python.h"
#include "merge/trace/stats.h"
#include "merge/trace/steps/cadence.h"
#include "merge/trace/steps/group_stages.h"

static bool is_launch(const Grouping *grouping, const Plane *plane, const Event *event)
{
    EventMeaning meaning = event_info(grouping, event)->meaning;
    return meaning == MEANING_JIT_CALL || meaning == MEANING_FUNCTION_RUN ||
           ((event->flags & EVENT_MARKED) &&
            stat_find(event_stats(grouping->trace, plane, event), "tf_function_call").kind);
}

static void tally_launches(const Grouping *grouping, const Plane *plane, const Line *line,
                           Cadences *cadences)
{
    for (uint32_t i = line->first; i < line->end;) {
        const Event *event = &grouping->trace->events[i];
        bool launch = is_launch(grouping, plane, event);
        if (launch)
            cadences_add(cadences, line, event);
        i = launch || event_info(grouping, event)->meaning == MEANING_DATA_FUNCTION ? event->after
                                                                                    : i + 1;
    }
}

static uint32_t next_launch(const Trace *trace, const Cadence *cadence, uint32_t from)
{
    while (from < cadence->line->end && trace->events[from].type != cadence->type)
        from++;
    return from;
}

static void group_by_launches(Grouping *grouping, const Cadence *cadence)
{
    const Trace *trace = grouping->trace;
    grouping->inferred_from = trace->types.at[cadence->type].name;
    for (uint32_t i = next_launch(trace, cadence, cadence->line->first);;) {
        uint32_t next = next_launch(trace, cadence, trace->events[i].after);
        if (next == cadence->line->end)
            return;
        Group step = {.start_ps = trace->events[i].start_ps,
                      .end_ps = trace->events[next].start_ps,
                      .is_step = true};
        uint32_t group = group_add(grouping, step);
        for (; i < next; i++) {
            if (trace->events[i].after <= next && trace->events[i].group == GROUP_NONE)
                group_spread(grouping, i, group);
        }
    }
}

/* An executor's turn at one iteration of one run of a graph. */
typedef struct {
    uint64_t run, iteration;
    int64_t start_ps;
    uint32_t event;
} Turn;

typedef struct {
    VEC(Turn) turns;
    /* The runs that loop, and those that fetch input inside their loop. */
    Index looping, fetching;
} Loops;

static void find_turns(const Grouping *grouping, const Plane *plane, const Line *line, Loops *loops)
{
    for (uint32_t i = line->first; i < line->end; i++) {
        const Event *event = &grouping->trace->events[i];
        EventMeaning meaning = event_info(grouping, event)->meaning;
        if (meaning != MEANING_INPUT_WAIT && (meaning != MEANING_EXECUTOR || line->prepares_input))
            continue;
        KnownStats stats;
        event_known_stats(grouping->trace, plane, event, &stats);
        Turn turn = {stats_integer(&stats, STAT_ID), stats_integer(&stats, STAT_ITER_NUM),
                     event->start_ps, i};
        if (turn.iteration)
            index_add(meaning == MEANING_INPUT_WAIT ? &loops->fetching : &loops->looping, turn.run,
                      0, 0);
        if (meaning == MEANING_EXECUTOR && stats_have(&stats, STAT_ITER_NUM))
            VEC_PUSH(&loops->turns, turn);
    }
}

static int compare_turns(const void *left, const void *right)
{
    const Turn *a = left, *b = right;
    return COMPARE(a->start_ps, b->start_ps) ?: COMPARE(a->event, b->event);
}

/* An iteration lasts until the next begins. The last one only finds that the loop is over. */
static void group_by_iterations(Grouping *grouping, Loops *loops, const Index *runs)
{
    g_auto(Index) groups = {0};
    grouping->inferred_from = "a loop inside a tf.function";
    VEC_SORT(&loops->turns, compare_turns);
    VEC_EACH(turn, &loops->turns) {
        if (index_find(runs, turn->run, 0) == INDEX_NONE || grouping->groups.count == GROUP_NONE)
            continue;
        uint32_t group = index_add(&groups, turn->run, turn->iteration, grouping->groups.count);
        if (group == grouping->groups.count) {
            group_add(grouping, (Group){.start_ps = turn->start_ps});
            uint32_t before = index_find(&groups, turn->run, turn->iteration - 1);
            if (before != INDEX_NONE) {
                grouping->groups.at[before].end_ps = turn->start_ps;
                grouping->groups.at[before].is_step = true;
            }
        }
        group_spread(grouping, turn->event, group);
    }
}

static bool steps_fill_half_of_the_run(const Grouping *grouping, const Loops *loops)
{
    int64_t in_steps_ps = 0;
    VEC_EACH(group, &grouping->groups)
        in_steps_ps += group->is_step ? group->end_ps - group->start_ps : 0;
    return loops->turns.count &&
           in_steps_ps * 2 >= VEC_LAST(&loops->turns).start_ps - loops->turns.at[0].start_ps;
}

/* An evaluation's launches are steps only in a job that does not train. */
static void pass_over_evaluation(const Trace *trace, Cadences *cadences)
{
    size_t kept = 0;
    bool trains = false;
    VEC_EACH(cadence, &cadences->all)
        trains |= cadence->count >= MIN_REPEATS &&
                  python_name_suggests_training(trace->types.at[cadence->type].name);
    VEC_EACH(cadence, &cadences->all) {
        if (!trains || !python_name_suggests_evaluation(trace->types.at[cadence->type].name))
            cadences->all.at[kept++] = *cadence;
    }
    cadences->all.count = kept;
}

bool group_by_inference(Grouping *grouping)
{
    g_auto(Cadences) cadences = {0};
    Loops loops = {0};
    VEC_EACH(plane, &grouping->trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (plane->kind != PLANE_HOST)
                continue;
            find_turns(grouping, plane, line, &loops);
            if (!line->prepares_input)
                tally_launches(grouping, plane, line, &cadences);
        }
    }
    pass_over_evaluation(grouping->trace, &cadences);
    /* A loop that takes no input is more likely a recurrent layer than the training loop. */
    const Cadence *cadence = cadences_best(&cadences, REGULAR);
    /* A host that reads a result only now and then launches many steps at once. */
    if (!cadence && !loops.looping.count && !loops.fetching.count) {
        cadence = cadences_best(&cadences, IN_BURSTS);
        grouping->launches_in_bursts = cadence;
    }
    if (loops.fetching.count)
        group_by_iterations(grouping, &loops, &loops.fetching);
    else if (cadence)
        group_by_launches(grouping, cadence);
    else if (loops.looping.count)
        group_by_iterations(grouping, &loops, &loops.looping);
    if (!loops.fetching.count && !cadence && !steps_fill_half_of_the_run(grouping, &loops))
        groups_discard(grouping);
    grouping->most_launches = cadences.most_repeats;
    VEC_FREE(&loops.turns);
    index_clear(&loops.looping);
    index_clear(&loops.fetching);
    return grouping->groups.count;
}
