/* Folds cores into bands. The window is cut into stretches, and a core's habit is the share of each
 * part in each stretch. A core joins the first band whose founder's habit is near its own. */
#include <math.h>

#include "merge/report/timeline/stages.h"

enum { STRETCHES = 64, WHOLE = 255 };
/* Up to these counts each core has a band to itself. Beyond them, they limit the bands. */
enum { MAX_SINGLE_CORES = 16, MAX_NAMED_BANDS = 8, MAX_OTHER_BANDS = 10 };
enum { MAX_DRAWN_OF_BAND = 32, TYPICAL_HOSTS = 2 };
/* Cores are alike if they differ by this share of the window, and by SPIKE times that of any one
 * stretch. It grows until the bands are few enough. */
#define FIRST_TOLERANCE 0.05
#define TOLERANCE_GROWTH 1.4
#define SPIKE 6

typedef struct {
    /* Of WHOLE. The last part is the time that was not recorded. */
    uint8_t shares[STRETCHES][PART_COUNT + 1];
} Habit;

static void measure_habit(const Strip *strip, Window window, Habit *habit)
{
    double stretch_ns = (double)(window.end_ns - window.start_ns) / STRETCHES;
    double shares[STRETCHES][PART_COUNT] = {0};
    double from = CLAMP((strip->start_ns - window.start_ns) / stretch_ns, 0, STRETCHES);
    VEC_EACH(span, &strip->spans) {
        double to = MIN((span->end_ns - window.start_ns) / stretch_ns, STRETCHES);
        while (from < to) {
            int stretch = from;
            double end = MIN(to, stretch + 1);
            shares[stretch][span->part] += end - from;
            from = end;
        }
    }
    for (int stretch = 0; stretch < STRETCHES; stretch++) {
        uint8_t rest = WHOLE;
        for (BudgetPart part = 0; part < PART_COUNT; part++)
            rest -= habit->shares[stretch][part] = WHOLE * shares[stretch][part];
        habit->shares[stretch][PART_COUNT] = rest;
    }
}

/* Shares of the time that two habits spend on different things. */
typedef struct {
    double mean, worst; /* over the stretches */
} Distance;

static Distance distance(const Habit *a, const Habit *b)
{
    int total = 0, worst = 0;
    for (int stretch = 0; stretch < STRETCHES; stretch++) {
        int sum = 0;
        for (int part = 0; part <= PART_COUNT; part++)
            sum += abs(a->shares[stretch][part] - b->shares[stretch][part]);
        total += sum;
        worst = MAX(worst, sum);
    }
    return (Distance){total / (2.0 * WHOLE * STRETCHES), worst / (2.0 * WHOLE)};
}

/* Numbers the bands of the named cores, or of the others, from `first`. Returns how many there are,
 * and gives up at one more than `limit`. No cores are alike at a negative tolerance. */
static uint32_t try_folding(Drawing *drawing, const Habit *habits, bool named, uint32_t first,
                            uint32_t limit, double tolerance)
{
    const Habit *founders[MAX_SINGLE_CORES + 1];
    uint32_t count = 0;
    for (size_t i = 0; i < drawing->cores.count && count <= limit; i++) {
        if (drawing->cores.at[i].is_named != named)
            continue;
        uint32_t band = 0;
        for (; band < count; band++) {
            Distance apart = distance(&habits[i], founders[band]);
            if (MAX(apart.mean, apart.worst / SPIKE) <= tolerance)
                break;
        }
        if (band == count)
            founders[count++] = &habits[i];
        drawing->cores.at[i].band = first + band;
    }
    return count;
}

static void fold(Drawing *drawing, const Habit *habits, bool named)
{
    bool is_small = drawing->cores.count <= MAX_SINGLE_CORES;
    uint32_t limit = is_small ? MAX_SINGLE_CORES : named ? MAX_NAMED_BANDS : MAX_OTHER_BANDS;
    double tolerance = is_small || named ? -1 : FIRST_TOLERANCE;
    uint32_t count;
    while ((count = try_folding(drawing, habits, named, drawing->out->n_bands, limit, tolerance)) >
           limit)
        tolerance = MAX(tolerance * TOLERANCE_GROWTH, FIRST_TOLERANCE);
    for (uint32_t i = 0; i < count; i++)
        MESSAGE_ADD(drawing->arena, drawing->out, bands, podprof__pod_timeline__band)->named =
            named;
}

#define ANY_UNNAMED_BAND INDEX_NONE

static Habit mean_habit(const Drawing *drawing, const Habit *habits, uint32_t band)
{
    uint64_t sums[STRETCHES][PART_COUNT + 1] = {0}, count = 0;
    for (size_t i = 0; i < drawing->cores.count; i++) {
        const TimelineCore *core = &drawing->cores.at[i];
        if (band == ANY_UNNAMED_BAND ? core->is_named : core->band != band)
            continue;
        count++;
        for (int stretch = 0; stretch < STRETCHES; stretch++) {
            for (int part = 0; part <= PART_COUNT; part++)
                sums[stretch][part] += habits[i].shares[stretch][part];
        }
    }
    Habit mean;
    for (int stretch = 0; stretch < STRETCHES; stretch++) {
        for (int part = 0; part <= PART_COUNT; part++)
            mean.shares[stretch][part] = (sums[stretch][part] + count / 2) / MAX(count, 1);
    }
    return mean;
}

static void describe_band(Drawing *drawing, const Habit *habits, uint32_t position)
{
    Podprof__PodTimeline__Band *band = drawing->out->bands[position];
    Habit mean = mean_habit(drawing, habits, position);
    uint32_t last_trace = INDEX_NONE;
    VEC_EACH(core, &drawing->cores) {
        if (core->band != position)
            continue;
        core->oddness = distance(&habits[core - drawing->cores.at], &mean).mean;
        band->difference = MAX(band->difference, core->oddness);
        band->cores++;
        band->hosts += core->lane->trace != last_trace;
        last_trace = core->lane->trace;
    }
}

/* A host is as odd as its oddest core, and any that no finding names is less odd than those. */
static void find_typical_hosts(const Drawing *drawing, const Habit *habits)
{
    size_t traces = drawing->graph->pod->traces.count;
    Habit mean = mean_habit(drawing, habits, ANY_UNNAMED_BAND);
    g_autofree double *oddness = g_new(double, traces);
    for (size_t trace = 0; trace < traces; trace++)
        oddness[trace] = NAN;
    VEC_EACH(core, &drawing->cores)
        oddness[core->lane->trace] =
            fmax(oddness[core->lane->trace],
                 core->is_named + distance(&habits[core - drawing->cores.at], &mean).mean);
    for (int i = 0; i < TYPICAL_HOSTS; i++) {
        size_t best = 0;
        for (size_t trace = 0; trace < traces; trace++)
            best = oddness[trace] < oddness[best] || isnan(oddness[best]) ? trace : best;
        if (isnan(oddness[best]))
            return;
        MESSAGE_APPEND(drawing->arena, drawing->out, typical_hosts, best);
        oddness[best] = NAN;
    }
}

void drawing_form_bands(Drawing *drawing)
{
    Window window;
    if (!budget_common_window(drawing->graph, &drawing->grounds->stall, &window) ||
        window.start_ns >= window.end_ns)
        window = drawing->window;
    g_autofree Habit *habits = g_new(Habit, drawing->cores.count);
    g_auto(Strip) strip = {0};
    for (size_t i = 0; i < drawing->cores.count; i++) {
        strip_fill(&strip, drawing->grounds, drawing->cores.at[i].lane, NULL);
        drawing->span_count += strip.spans.count;
        measure_habit(&strip, window, &habits[i]);
    }
    fold(drawing, habits, true);
    fold(drawing, habits, false);
    for (uint32_t band = 0; band < drawing->out->n_bands; band++)
        describe_band(drawing, habits, band);
    find_typical_hosts(drawing, habits);
}

static int least_odd_first(const void *left, const void *right)
{
    const TimelineCore *a = *(TimelineCore *const *)left, *b = *(TimelineCore *const *)right;
    return COMPARE(a->oddness, b->oddness) ?: COMPARE(a, b);
}

/* The chosen ones range evenly from a band's most ordinary member to its oddest. */
void drawing_choose_cores(Drawing *drawing, size_t limit)
{
    size_t quota = drawing->cores.count <= limit
                       ? limit
                       : CLAMP(limit / drawing->out->n_bands, 1, MAX_DRAWN_OF_BAND);
    for (uint32_t band = 0; band < drawing->out->n_bands; band++) {
        VEC(TimelineCore *) members = {0};
        VEC_EACH(core, &drawing->cores) {
            if (core->band == band)
                VEC_PUSH(&members, core);
        }
        VEC_SORT(&members, least_odd_first);
        size_t count = MIN(quota, members.count);
        for (size_t i = 0; i < count; i++)
            members.at[i * (members.count - 1) / MAX(count - 1, 1)]->is_drawn = true;
        VEC_FREE(&members);
    }
}
