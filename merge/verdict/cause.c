#include "merge/verdict/cause.h"

#include "common/statistics.h"
#include "merge/dialect/xla.h"
#include "merge/verdict/advice.h"

/* A cause must explain this much of the lateness. */
#define EXPLAINED_SHARE 0.30
/* An op is named before an annotation that is not much larger, which most likely waits for it. */
#define SPECIFIC_SHARE 0.60
#define NS_PER_US 1e3
#define ACTIVITY(kind) PODPROF__ACTIVITIES__KIND__##kind

Cause cause_of_label(const Podprof__Label *label)
{
    static const Cause unnamed[] = {
        [LABEL(UNKNOWN)] = {CAUSE(UNTRACED), "untraced host code"},
        [LABEL(IDLE)] = {CAUSE(UNTRACED), "launching work"},
        [LABEL(WORK)] = {CAUSE(PROGRAM), "a program without a name"},
        [LABEL(GAPS)] = {CAUSE(KERNEL), "the gaps between kernels"},
        [LABEL(MEETING)] = {CAUSE(COLLECTIVE), "collectives"},
        [LABEL(INPUT)] = {CAUSE(INPUT), "input"},
        [LABEL(COPY)] = {CAUSE(COPY), "copies to the device"},
        [LABEL(WAIT)] = {CAUSE(COPY), "reading results from the device"},
        [LABEL(DISPATCH)] = {CAUSE(PYTHON), "launching work"},
        [LABEL(RUNTIME)] = {CAUSE(PYTHON), "the framework's own code"},
        [LABEL(COMPILE)] = {CAUSE(COMPILE), "a program"},
        [LABEL(GC)] = {CAUSE(GC), "garbage collection"},
        [LABEL(ANNOTATION)] = {CAUSE(ANNOTATION), "an annotation without a name"},
        [LABEL(PYTHON)] = {CAUSE(PYTHON), "Python code"},
        [LABEL(UNTRACED)] = {CAUSE(UNTRACED), "untraced host code"},
    };
    Cause cause = unnamed[label->kind];
    cause.where = label->where;
    if (label->kind == LABEL(DISPATCH))
        cause.advice = ADVICE_ON_LAUNCHES;
    if (label->name[0] && label->kind != LABEL(GC) && label->kind != LABEL(DISPATCH))
        cause.name = label->name;
    return cause;
}

static const PodTrace *trace_of(const Graph *graph, const Lane *lane)
{
    return &graph->pod->traces.at[lane->trace];
}

/* An activity's time in each of a trace's steps, in the caller's array. */
static double *list_times(const Podprof__Activities *activities, const char *name, size_t steps)
{
    double *times_ns = g_new0(double, steps + 1);
    for (size_t column = 0; column < activities->n_names; column++) {
        if (!g_str_equal(activities->names[column], name))
            continue;
        for (size_t step = 0; step < steps; step++)
            times_ns[step] += activities->self_us[step * activities->n_names + column] * NS_PER_US;
    }
    return times_ns;
}

static double mean(const double *values, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i] / count;
    return total;
}

static const Podprof__Activities *activities_of(const Graph *graph, const Lane *lane, bool on_host)
{
    return on_host ? trace_of(graph, lane)->profile->host_activities
                   : graph->pod->cores.at[lane->core].data->activities;
}

/* A steady suspect is set against a fast peer, and any other against its own usual step. */
static double extra_time_ns(const Graph *graph, const Suspect *suspect, const char *name,
                            bool on_host)
{
    size_t steps = trace_of(graph, suspect->lane)->profile->n_steps, late = 0;
    g_autofree double *own_ns =
        list_times(activities_of(graph, suspect->lane, on_host), name, steps);
    if (suspect->slowness == SLOW_STEADILY) {
        size_t peer_steps = trace_of(graph, suspect->model)->profile->n_steps;
        g_autofree double *peer_ns =
            list_times(activities_of(graph, suspect->model, on_host), name, peer_steps);
        return mean(own_ns, steps) - mean(peer_ns, peer_steps);
    }
    for (uint32_t round = 0; round < graph->rounds; round++)
        late += suspect->is_late[round];
    late = CLAMP(late, MIN(1, steps), steps);
    SORT(own_ns, steps, compare_doubles);
    return mean(own_ns + steps - late, late) - own_ns[steps / 4];
}

typedef struct {
    Cause cause;
    double rank;
} Candidate;

static void weigh_activities(const Graph *graph, const Suspect *suspect, bool on_host, Arena *arena,
                             Candidate *best)
{
    static const Podprof__Finding__CauseKind kinds[] = {
        [ACTIVITY(ANNOTATION)] = CAUSE(ANNOTATION),
        [ACTIVITY(INPUT)] = CAUSE(INPUT),
        [ACTIVITY(OP)] = CAUSE(OP),
        [ACTIVITY(KERNEL)] = CAUSE(KERNEL),
        [ACTIVITY(COPY)] = CAUSE(COPY),
    };
    const Podprof__Activities *activities = activities_of(graph, suspect->lane, on_host);
    Cause *causes = arena_array(arena, Cause, activities->n_names);
    g_auto(Names) places = {0};
    for (size_t i = 0; i < activities->n_names; i++) {
        char *scope = activities->n_scopes ? xla_user_scope(arena, activities->scopes[i]) : "";
        Cause own = {kinds[activities->kinds[i]], scope[0] ? scope : activities->names[i],
                     activities->n_wheres ? activities->wheres[i] : ""};
        /* The layers of a model are many ops from one line. */
        const char *place = arena_join(arena, own.name, "\n", own.where);
        Cause *cause = &causes[names_intern(&places, arena, place, strlen(place))];
        own.extra_ns =
            cause->extra_ns + extra_time_ns(graph, suspect, activities->names[i], on_host);
        *cause = own;
    }
    for (const Cause *cause = causes; cause < causes + places.texts.count; cause++) {
        double rank = cause->extra_ns * (cause->kind == CAUSE(ANNOTATION) ? SPECIFIC_SHARE : 1);
        if (rank > best->rank)
            *best = (Candidate){*cause, rank};
    }
}

static Cause cause_of_work(const Graph *graph, const Suspect *suspect, Arena *arena)
{
    Candidate best = {0};
    if (graph->pod->hardware <= XPROF__HARDWARE_TYPE__CPU_ONLY || graph->is_coarse)
        weigh_activities(graph, suspect, true, arena, &best);
    weigh_activities(graph, suspect, false, arena, &best);
    if (best.cause.extra_ns > EXPLAINED_SHARE * suspect->extra_ns)
        return best.cause;
    if (graph->is_coarse)
        return (Cause){CAUSE(UNTRACED), "untraced host code", ""};
    /* A throttled device is a little slower in every kernel. */
    return (Cause){CAUSE(KERNEL), "all its compute alike", "", suspect->extra_ns};
}

static double stage_share(const PodTrace *trace, const Podprof__Stage *stage)
{
    return stage ? (double)stage->blocking_ps / MAX(trace->profile->window_ps, 1) : 0;
}

Cause cause_within_input(Cause input, double share, const PodTrace *trace, const PodTrace *peer)
{
    g_autoptr(GHashTable) peer_stages = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; peer && i < peer->profile->n_stages; i++)
        g_hash_table_insert(peer_stages, peer->profile->stages[i]->long_name,
                            peer->profile->stages[i]);
    Cause cause = input;
    double most = EXPLAINED_SHARE * share;
    for (size_t i = 0; input.kind == CAUSE(INPUT) && i < trace->profile->n_stages; i++) {
        const Podprof__Stage *stage = trace->profile->stages[i];
        double extra = stage_share(trace, stage) -
                       stage_share(peer, g_hash_table_lookup(peer_stages, stage->long_name));
        if (extra > most) {
            most = extra;
            cause = (Cause){CAUSE(TF_DATA_STAGE), stage->name, input.where, input.extra_ns};
        }
    }
    return cause;
}

/* Shares of the window in which the host's job was ready to run and was not let. */
typedef struct {
    double cpu, memory;
} Denial;

static Denial denial_of(const PodTrace *trace)
{
    const Podprof__HostLoad *load = trace->input->record ? trace->input->record->load : NULL;
    return load ? (Denial){MAX(MAX(load->longest_thread_wait, load->cpu_throttled), 0),
                           MAX(load->memory_pressure, 0)}
                : (Denial){0};
}

static Cause find_starvation(const Graph *graph, const Suspect *suspect)
{
    Denial own = denial_of(trace_of(graph, suspect->lane)),
           peer = denial_of(trace_of(graph, suspect->model));
    double cpu = own.cpu - peer.cpu, memory = own.memory - peer.memory;
    return (Cause){CAUSE(STARVED), cpu >= memory ? "starved of CPU" : "starved of memory", "",
                   MAX(cpu, memory) * graph->step_ns};
}

Cause cause_of_suspect(const Graph *graph, const Suspect *suspect, Arena *arena)
{
    /* A starved host is slow at whatever it happens to do, so that comes first. */
    Cause cause = find_starvation(graph, suspect);
    if (cause.extra_ns >= suspect->extra_ns / 2 && cause.extra_ns > 0)
        return cause;
    const Podprof__Label *label = graph->labels.at[suspect->excess.label].label;
    cause = cause_of_label(label);
    cause.extra_ns = MIN(suspect->excess.extra_ns, suspect->extra_ns);
    if (label->kind == LABEL(WORK) && !(suspect->excess.is_new && label->name[0]))
        cause = cause_of_work(graph, suspect, arena);
    if (suspect->has_more_work)
        cause.advice =
            "It runs more ops than other stages of its pipeline. Split the layers evenly, "
            "which is what the cost assumes.";
    const PodTrace *own = trace_of(graph, suspect->lane), *peer = trace_of(graph, suspect->model);
    uint32_t late = 0;
    for (uint32_t round = 0; round < graph->rounds; round++)
        late += suspect->is_late[round];
    return cause_within_input(cause, cause.extra_ns * late / graph->rounds / graph->step_ns, own,
                              peer == own ? NULL : peer);
}
