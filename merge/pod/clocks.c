/* Putting every trace on one clock. A capture measures the offsets. For other traces they are
 * estimated, from the fact that a collective ends at the same instant on all who take part. */
#include <math.h>

#include "common/statistics.h"
#include "merge/pod/stages.h"

/* Eleven days: picoseconds overflow at about a hundred. */
#define MAX_SHIFT_NS INT64_C(1000000000000000)

enum {
    PS_PER_NS = 1000,
    MIN_MATCHES = 3,
    /* How many launches away from the first guess the true alignment may lie. */
    SEARCH_LAUNCHES = 32,
    /* By how much another alignment must fit better, to beat the first guess. */
    CLEARLY_BETTER = 4,
};

/* On CPUs the ends of one collective differ by this much even with one clock. */
#define CPU_END_SKEW_PS 2e9

typedef VEC(double) Numbers;

/* The launches of one program on one core. */
typedef struct {
    const PodTrace *trace;
    VEC(const Podprof__Launch *) launches;
} Series;

static int64_t corrected_origin_ns(const PodTrace *trace)
{
    const Podprof__TraceRecord *record = trace->input->record;
    int64_t origin_ns = trace->profile->origin_ns ?: record ? record->origin_ns : 0;
    return origin_ns ? origin_ns - trace->clock_offset_ns : 0;
}

/* A trace that does not say when it began is taken to have begun with the earliest. */
static void apply_origins(Pod *pod)
{
    VEC_EACH(trace, &pod->traces) {
        const Podprof__TraceRecord *record = trace->input->record;
        if (record && (record->clock_offset_ns || record->clock_bound_ns)) {
            trace->clock = CLOCK_MEASURED;
            trace->clock_offset_ns = record->clock_offset_ns;
            trace->clock_bound_ns = record->clock_bound_ns;
        }
        int64_t origin_ns = corrected_origin_ns(trace);
        if (origin_ns && (!pod->origin_ns || origin_ns < pod->origin_ns))
            pod->origin_ns = origin_ns;
    }
    VEC_EACH(trace, &pod->traces) {
        int64_t origin_ns = corrected_origin_ns(trace);
        trace->shift_ps = origin_ns ? MIN(origin_ns - pod->origin_ns, MAX_SHIFT_NS) * PS_PER_NS : 0;
    }
}

static const Podprof__Core *first_core_with_launches(const Pod *pod, const PodTrace *trace)
{
    for (uint32_t i = trace->first_core; i < trace->end_core; i++) {
        if (pod->cores.at[i].data->n_launches)
            return pod->cores.at[i].data;
    }
    return NULL;
}

static Series series_of(const Pod *pod, const PodTrace *trace, const char *module)
{
    Series series = {trace};
    const Podprof__Core *core = first_core_with_launches(pod, trace);
    for (size_t i = 0; core && i < core->n_launches; i++) {
        if (!core->launches[i]->ends_apart && g_str_equal(core->launches[i]->module, module))
            VEC_PUSH(&series.launches, core->launches[i]);
    }
    return series;
}

static double end_of(const Series *series, size_t position)
{
    return series->launches.at[position]->end_ps + series->trace->shift_ps;
}

/* With launch i of `own` set against launch i + lag of `reference`. */
static void list_differences(const Series *own, const Series *reference, ptrdiff_t lag,
                             Numbers *out)
{
    out->count = 0;
    for (size_t i = MAX(0, -lag); i < own->launches.count && i + lag < reference->launches.count;
         i++)
        VEC_PUSH(out, end_of(own, i) - end_of(reference, i + lag));
}

/* Whether the two launches are known to be the same, by id or by the user's step number. */
static bool same_label(const Series *own, size_t i, const Series *reference, size_t j, bool by_id)
{
    const Podprof__Launch *a = own->launches.at[i], *b = reference->launches.at[j];
    const Podprof__Profile *ours = own->trace->profile, *theirs = reference->trace->profile;
    if (by_id)
        return a->id == b->id;
    return ours->user_numbered && theirs->user_numbered && a->step >= 0 && b->step >= 0 &&
           ours->steps[a->step]->number == theirs->steps[b->step]->number;
}

/* Returns whether labels gave the lag. If not, it is the one that time suggests. */
static bool first_guess(const Series *own, const Series *reference, bool by_id, ptrdiff_t *lag)
{
    size_t count = own->launches.count, middle = count / 2, nearest = 0;
    const size_t probes[] = {middle, count / 4, count * 3 / 4, 0, count - 1};
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
        for (size_t j = 0; j < reference->launches.count; j++) {
            *lag = j - probes[i];
            if (same_label(own, probes[i], reference, j, by_id))
                return true;
        }
    }
    for (size_t j = 0; j < reference->launches.count; j++) {
        if (fabs(end_of(reference, j) - end_of(own, middle)) <
            fabs(end_of(reference, nearest) - end_of(own, middle)))
            nearest = j;
    }
    *lag = nearest - middle;
    return false;
}

/* How much the differences jump from one launch to the next; infinite if there are too few. */
static double misfit(const Series *own, const Series *reference, ptrdiff_t lag, Numbers *scratch)
{
    list_differences(own, reference, lag, scratch);
    if (scratch->count < MAX(MIN_MATCHES, MIN(own->launches.count, reference->launches.count) / 2))
        return INFINITY;
    double sum = 0;
    for (size_t i = 1; i < scratch->count; i++)
        sum += fabs(scratch->at[i] - scratch->at[i - 1]);
    return sum / (scratch->count - 1);
}

/* Steps vary a little, and only the true alignment makes both hosts vary alike. Returns whether
 * one alignment stood out, and then sets `lag` to it. */
static bool refine(const Series *own, const Series *reference, ptrdiff_t *lag, Numbers *scratch)
{
    double best = INFINITY, second = INFINITY;
    ptrdiff_t best_lag = *lag;
    for (ptrdiff_t tried = *lag - SEARCH_LAUNCHES; tried <= *lag + SEARCH_LAUNCHES; tried++) {
        double score = misfit(own, reference, tried, scratch);
        second = MIN(second, MAX(best, score));
        if (score < best) {
            best = score;
            best_lag = tried;
        }
    }
    bool stands_out = isfinite(second) && best * CLEARLY_BETTER < second;
    if (stands_out)
        *lag = best_lag;
    return stands_out;
}

static void estimate_offset(Pod *pod, PodTrace *trace, const Series *own, const Series *reference)
{
    bool by_id = trace->profile->global_launch_ids && reference->trace->profile->global_launch_ids;
    Numbers differences = {0};
    ptrdiff_t lag;
    bool labelled = first_guess(own, reference, by_id, &lag);
    bool certain = (!by_id && refine(own, reference, &lag, &differences)) || labelled;
    list_differences(own, reference, lag, &differences);
    size_t last = reference->launches.count - 1;
    double spacing = (end_of(reference, last) - end_of(reference, 0)) / last;
    double offset = median_in_place(differences.at, differences.count);
    double noise = 3 * median_deviation_in_place(differences.at, differences.count, offset);
    /* Hosts in different subgroups drift apart, which is no clock's doing. */
    bool steady = differences.count >= MIN_MATCHES && noise < spacing / 4;
    if (pod->hardware == XPROF__HARDWARE_TYPE__CPU_ONLY)
        noise += CPU_END_SKEW_PS;
    bool matters = fabs(offset) > noise;
    pod->launch_pairing_ambiguous |= !by_id && !certain && matters;
    if (steady && matters && (certain || fabs(offset) < spacing) &&
        fabs(offset) < (double)MAX_SHIFT_NS * PS_PER_NS) {
        trace->clock = CLOCK_ESTIMATED;
        trace->clock_offset_ns = offset / PS_PER_NS;
        trace->clock_bound_ns = noise / PS_PER_NS;
        trace->shift_ps -= trace->clock_offset_ns * PS_PER_NS;
    }
    VEC_FREE(&differences);
}

/* The traces that have launches of one program or process group. */
typedef VEC(uint32_t) Circle;

static void circle_free(void *circle)
{
    VEC_FREE((Circle *)circle);
    g_free(circle);
}

static GHashTable *list_circles(const Pod *pod)
{
    GHashTable *circles = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, circle_free);
    for (uint32_t trace = 0; trace < pod->traces.count; trace++) {
        const Podprof__Core *core = first_core_with_launches(pod, &pod->traces.at[trace]);
        for (size_t i = 0; core && i < core->n_launches; i++) {
            Circle *circle = g_hash_table_lookup(circles, core->launches[i]->module);
            if (!circle)
                g_hash_table_insert(circles, core->launches[i]->module, circle = g_new0(Circle, 1));
            if (!circle->count || VEC_LAST(circle) != trace)
                VEC_PUSH(circle, trace);
        }
    }
    return circles;
}

typedef struct {
    GHashTable *circles; /* those not yet used */
    bool *is_placed;     /* by trace */
    VEC(uint32_t) queue;
} Spread;

static void place_circle(Pod *pod, const PodTrace *from, const char *module, Spread *spread)
{
    const Circle *circle = g_hash_table_lookup(spread->circles, module);
    Series reference = circle ? series_of(pod, from, module) : (Series){0};
    for (size_t i = 0; reference.launches.count >= MIN_MATCHES && i < circle->count; i++) {
        PodTrace *trace = &pod->traces.at[circle->at[i]];
        Series own = spread->is_placed[circle->at[i]] ? (Series){0} : series_of(pod, trace, module);
        if (own.launches.count) {
            spread->is_placed[circle->at[i]] = true;
            VEC_PUSH(&spread->queue, circle->at[i]);
            if (trace->clock == CLOCK_ASSUMED && !trace->input->record)
                estimate_offset(pod, trace, &own, &reference);
        }
        VEC_FREE(&own.launches);
    }
    if (reference.launches.count >= MIN_MATCHES)
        g_hash_table_remove(spread->circles, module);
    VEC_FREE(&reference.launches);
}

/* Ranks that share no group with the first are reached through those that do. */
static void estimate_offsets(Pod *pod)
{
    g_autoptr(GHashTable) circles = list_circles(pod);
    g_autofree bool *is_placed = g_new0(bool, pod->traces.count);
    Spread spread = {circles, is_placed};
    for (uint32_t first = 0, next = 0; first < pod->traces.count; first++) {
        if (!is_placed[first])
            VEC_PUSH(&spread.queue, first);
        is_placed[first] = true;
        for (; next < spread.queue.count; next++) {
            const PodTrace *from = &pod->traces.at[spread.queue.at[next]];
            const Podprof__Core *core = first_core_with_launches(pod, from);
            g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
            for (size_t i = 0; core && g_hash_table_size(circles) && i < core->n_launches; i++) {
                char *module =
                    core->launches[(core->n_launches / 2 + i) % core->n_launches]->module;
                if (g_hash_table_add(tried, module))
                    place_circle(pod, from, module, &spread);
            }
        }
    }
    VEC_FREE(&spread.queue);
}

void pod_set_clocks(Pod *pod)
{
    apply_origins(pod);
    estimate_offsets(pod);
    int64_t earliest_ps = INT64_MAX;
    VEC_EACH(trace, &pod->traces)
        earliest_ps = MIN(earliest_ps, trace->shift_ps);
    VEC_EACH(trace, &pod->traces)
        trace->shift_ps -= earliest_ps;
    if (pod->origin_ns)
        pod->origin_ns += earliest_ps / PS_PER_NS;
}
