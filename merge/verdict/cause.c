#include "merge/verdict/cause.h"

#include "common/statistics.h"

/* A cause must explain this much of the lateness. */
#define EXPLAINED_SHARE 0.30
/* An op is named before an annotation that is not much larger, which most likely waits for it. */
#define SPECIFIC_SHARE 0.60
#define PS_PER_US 1e6

/* A median over this many peers is as good as one over thousands. */
enum { MAX_PEERS = 31 };

typedef struct {
    char *name;
    Podprof__Activities__Kind kind;
    double extra;
} Candidate;

typedef struct {
    const Pod *pod;
    VEC(uint32_t) peers; /* cores */
    VEC(Candidate) candidates;
    Names names;
    Arena *arena;
} Inquiry;

static const PodTrace *trace_of(const Pod *pod, uint32_t core)
{
    return &pod->traces.at[pod->cores.at[core].trace];
}

/* A moving straggler may have visited every core, but each only now and then. */
static void choose_peers(Inquiry *inquiry, const Straggler *straggler)
{
    const Pod *pod = inquiry->pod;
    bool moving = straggler->pattern == PODPROF__FINDING__PATTERN__MOVING;
    VEC(uint32_t) all = {0};
    VEC_EACH(core, &pod->cores) {
        if ((moving || !straggler->cores[core - pod->cores.at]) && core->data->n_steps &&
            !core->data->is_sparse_core)
            VEC_PUSH(&all, core - pod->cores.at);
    }
    size_t wanted = MIN(all.count, MAX_PEERS);
    for (size_t i = 0; i < wanted; i++)
        VEC_PUSH(&inquiry->peers, all.at[i * all.count / wanted]);
    VEC_FREE(&all);
}

static const Podprof__Activities *activities_of(const Pod *pod, uint32_t core, bool on_host)
{
    return on_host ? trace_of(pod, core)->profile->host_activities
                   : pod->cores.at[core].data->activities;
}

/* Per step, over the trace's steps from `first` up to `end`. */
static double mean_time(const Podprof__Activities *activities, const char *name, size_t first,
                        size_t end)
{
    double total_us = 0;
    for (size_t column = 0; column < activities->n_names; column++) {
        if (!g_str_equal(activities->names[column], name))
            continue;
        for (size_t step = first; step < end; step++)
            total_us += activities->self_us[step * activities->n_names + column];
    }
    return end > first ? total_us * PS_PER_US / (end - first) : 0;
}

/* With a moving straggler every peer has its turn, so its usual step is the better yardstick. */
static double usual_time(const Podprof__Activities *activities, const char *name, size_t steps)
{
    g_autofree double *times = g_new(double, steps + 1);
    for (size_t step = 0; step < steps; step++)
        times[step] = mean_time(activities, name, step, step + 1);
    SORT(times, steps, compare_doubles);
    return steps ? times[steps / 4] : 0;
}

static double peer_time(const Inquiry *inquiry, const char *name, bool on_host, bool moving)
{
    double times[MAX_PEERS];
    size_t count = 0;
    VEC_EACH(peer, &inquiry->peers) {
        const Podprof__Activities *activities = activities_of(inquiry->pod, *peer, on_host);
        size_t steps = trace_of(inquiry->pod, *peer)->profile->n_steps;
        times[count++] =
            moving ? usual_time(activities, name, steps) : mean_time(activities, name, 0, steps);
    }
    return median_in_place(times, count);
}

/* Adds `weight` times the core's own time in those steps to each of its activities. */
static void add_own_time(Inquiry *inquiry, uint32_t core, bool on_host, size_t first, size_t end,
                         double weight, bool moving)
{
    const Podprof__Activities *activities = activities_of(inquiry->pod, core, on_host);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t column = 0; column < activities->n_names; column++) {
        char *name = activities->names[column];
        if (!g_hash_table_add(seen, name))
            continue;
        g_autofree char *key = g_strconcat(on_host ? "host " : "device ", name, NULL);
        uint32_t position = names_intern(&inquiry->names, inquiry->arena, key, strlen(key));
        if (position == inquiry->candidates.count)
            VEC_PUSH(&inquiry->candidates, (Candidate){name, activities->kinds[column],
                                                       -peer_time(inquiry, name, on_host, moving)});
        inquiry->candidates.at[position].extra += weight * mean_time(activities, name, first, end);
    }
}

static size_t own_step(const PodTrace *trace, uint32_t pod_step)
{
    size_t step = 0;
    while (step < trace->profile->n_steps && trace->pod_steps[step] != pod_step)
        step++;
    return step;
}

static void weigh_activities(Inquiry *inquiry, const Rounds *rounds, const Straggler *straggler)
{
    bool moving = straggler->pattern == PODPROF__FINDING__PATTERN__MOVING;
    size_t occasions = moving && rounds->are_steps ? straggler->occasion_count : 1;
    for (size_t i = 0; i < occasions; i++) {
        Occasion occasion = straggler->occasions[i];
        const PodTrace *trace = trace_of(inquiry->pod, occasion.core);
        size_t first = 0, end = trace->profile->n_steps;
        if (moving && rounds->are_steps) {
            first = own_step(trace, occasion.round);
            /* An inferred step begins at its launch, after the work that made it late. */
            first -=
                first && trace->profile->step_source == PODPROF__PROFILE__STEP_SOURCE__INFERRED;
            end = MIN(first + 1, end);
        }
        add_own_time(inquiry, occasion.core, true, first, end, 1.0 / occasions, moving);
        add_own_time(inquiry, occasion.core, false, first, end, 1.0 / occasions, moving);
    }
}

static double stage_time(const PodTrace *trace, const char *long_name)
{
    for (size_t i = 0; i < trace->profile->n_stages; i++) {
        if (g_str_equal(trace->profile->stages[i]->long_name, long_name))
            return trace->profile->stages[i]->blocking_ps;
    }
    return 0;
}

char *cause_slowest_stage(const Pod *pod, const PodTrace *trace, const bool *excused)
{
    g_autofree double *times = g_new(double, pod->traces.count);
    char *slowest = NULL;
    double most = 0;
    for (size_t i = 0; i < trace->profile->n_stages; i++) {
        const Podprof__Stage *stage = trace->profile->stages[i];
        size_t count = 0;
        VEC_EACH(peer, &pod->traces) {
            if (excused && peer != trace && peer->first_core < peer->end_core &&
                !excused[peer->first_core])
                times[count++] = stage_time(peer, stage->long_name);
        }
        double extra = stage->blocking_ps - median_in_place(times, count);
        if (extra > most) {
            most = extra;
            slowest = stage->name;
        }
    }
    return slowest;
}

/* The share of the window in which the host's job was ready to run and was not let. */
static double denied_share(const PodTrace *trace)
{
    const Podprof__HostLoad *load = trace->input->record ? trace->input->record->load : NULL;
    return load ? MAX(MAX(load->longest_thread_wait, load->cpu_throttled), 0) : 0;
}

static double stalled_share(const PodTrace *trace)
{
    const Podprof__HostLoad *load = trace->input->record ? trace->input->record->load : NULL;
    return load ? MAX(load->memory_pressure, 0) : 0;
}

static double extra_share(const Inquiry *inquiry, const PodTrace *trace,
                          double share(const PodTrace *))
{
    double shares[MAX_PEERS];
    size_t count = 0;
    VEC_EACH(peer, &inquiry->peers)
        shares[count++] = share(trace_of(inquiry->pod, *peer));
    return share(trace) - median_in_place(shares, count);
}

/* A starved host is slow at whatever it happens to do, so that comes before any activity. */
static bool find_starvation(const Inquiry *inquiry, const Rounds *rounds,
                            const Straggler *straggler, Cause *cause)
{
    const PodTrace *trace = trace_of(inquiry->pod, straggler->occasions[0].core);
    double for_cpu = extra_share(inquiry, trace, denied_share) * rounds->period;
    double for_memory = extra_share(inquiry, trace, stalled_share) * rounds->period;
    if (MAX(for_cpu, for_memory) < straggler->lateness / 2)
        return false;
    cause->kind = PODPROF__FINDING__CAUSE_KIND__STARVED;
    cause->name = for_cpu >= for_memory ? "starved of CPU" : "starved of memory";
    cause->extra = MAX(for_cpu, for_memory);
    return true;
}

static double rank(const Candidate *candidate)
{
    return candidate->extra *
           (candidate->kind == PODPROF__ACTIVITIES__KIND__ANNOTATION ? SPECIFIC_SHARE : 1);
}

static Podprof__Finding__CauseKind cause_kind(Podprof__Activities__Kind kind)
{
    static const Podprof__Finding__CauseKind kinds[] = {
        [PODPROF__ACTIVITIES__KIND__ANNOTATION] = PODPROF__FINDING__CAUSE_KIND__ANNOTATION,
        [PODPROF__ACTIVITIES__KIND__INPUT] = PODPROF__FINDING__CAUSE_KIND__INPUT,
        [PODPROF__ACTIVITIES__KIND__OP] = PODPROF__FINDING__CAUSE_KIND__OP,
        [PODPROF__ACTIVITIES__KIND__KERNEL] = PODPROF__FINDING__CAUSE_KIND__KERNEL,
        [PODPROF__ACTIVITIES__KIND__COPY] = PODPROF__FINDING__CAUSE_KIND__COPY,
    };
    return kinds[kind];
}

static double compute_time(const Podprof__Core *core)
{
    double total = 0;
    for (size_t i = 0; i < core->n_steps; i++)
        total +=
            core->steps[i]->time_ps[TIME_COMPUTE_16] + core->steps[i]->time_ps[TIME_COMPUTE_32];
    return total / MAX(core->n_steps, 1);
}

static double extra_compute(const Inquiry *inquiry, uint32_t core)
{
    double times[MAX_PEERS];
    size_t count = 0;
    VEC_EACH(peer, &inquiry->peers)
        times[count++] = compute_time(inquiry->pod->cores.at[*peer].data);
    return compute_time(inquiry->pod->cores.at[core].data) - median_in_place(times, count);
}

static Cause choose(const Inquiry *inquiry, const Straggler *straggler)
{
    const Candidate *best = NULL;
    uint32_t core = straggler->occasions[0].core;
    double all_extra = 0, compute = extra_compute(inquiry, core);
    VEC_EACH(candidate, &inquiry->candidates) {
        all_extra += MAX(candidate->extra, 0);
        if (!best || rank(candidate) > rank(best))
            best = candidate;
    }
    all_extra = MAX(all_extra, compute);
    if (best && best->extra >= EXPLAINED_SHARE * straggler->lateness)
        return (Cause){cause_kind(best->kind), best->name, best->extra, all_extra};
    /* A throttled device is a little slower in every kernel. */
    if (compute >= EXPLAINED_SHARE * straggler->lateness)
        return (Cause){PODPROF__FINDING__CAUSE_KIND__KERNEL, "all its compute alike", compute,
                       all_extra};
    return (Cause){PODPROF__FINDING__CAUSE_KIND__UNTRACED, "untraced host code"};
}

Cause cause_find(const Rounds *rounds, const Straggler *straggler, Arena *arena)
{
    Inquiry inquiry = {.pod = rounds->pod, .arena = arena};
    bool moving = straggler->pattern == PODPROF__FINDING__PATTERN__MOVING;
    choose_peers(&inquiry, straggler);
    Cause cause = {0};
    if (moving || !find_starvation(&inquiry, rounds, straggler, &cause)) {
        weigh_activities(&inquiry, rounds, straggler);
        cause = choose(&inquiry, straggler);
    }
    char *stage =
        cause.kind == PODPROF__FINDING__CAUSE_KIND__INPUT
            ? cause_slowest_stage(rounds->pod, trace_of(rounds->pod, straggler->occasions[0].core),
                                  moving ? NULL : straggler->cores)
            : NULL;
    if (stage) {
        cause.kind = PODPROF__FINDING__CAUSE_KIND__TF_DATA_STAGE;
        cause.name = stage;
    }
    VEC_FREE(&inquiry.peers);
    VEC_FREE(&inquiry.candidates);
    names_clear(&inquiry.names);
    return cause;
}
