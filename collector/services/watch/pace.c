#include "collector/services/watch/pace.h"

#include <string.h>

#include "common/statistics.h"
#include "common/vec.h"

#define SHORTEST_BLOCK_MS 20.0
#define BURST_SHARE 0.25 /* of the mean step; a shorter one only queued its work */
#define LEAST_RISE 0.10
#define LEAST_UNEVEN_RISE 0.15
#define LEAST_CREEP 0.30
#define RECOVERED_RISE 0.05
#define PAUSE_FACTOR 5.0
#define SIGMA_PER_DEVIATION 1.4826

enum {
    WARM_UP_BLOCKS = 10,
    SHORT_SPAN = 40,
    LONG_SPAN = 100,
    LATEST_SPAN = 20,
    SHORTEST_PAST = 50,
    LONGEST_BURST = 128,
    BLOCKS_BETWEEN_LOOKS = 4,
};

typedef struct {
    const StepBlock *at;
    size_t count;
} Span;

static double per_step(const StepBlock *block)
{
    return block->ms / (double)block->steps;
}

static Span latest(const Pace *pace, size_t count)
{
    count = MIN(count, pace->count);
    return (Span){pace->blocks + pace->count - count, count};
}

static Span past(const Pace *pace)
{
    if (pace->count < SHORTEST_PAST + SHORT_SPAN)
        return (Span){pace->blocks, 0};
    return (Span){pace->blocks, MAX(SHORTEST_PAST, pace->count - MIN(pace->count, LONG_SPAN))};
}

typedef struct {
    double median, sigma;
    double mean; /* with the longest twentieth clipped */
} Figures;

static Figures figures_of(Span span)
{
    double values[PACE_BLOCKS], ms = 0, steps = 0;
    if (!span.count)
        return (Figures){0};
    for (size_t i = 0; i < span.count; i++)
        values[i] = per_step(&span.at[i]);
    double median = median_in_place(values, span.count);
    double longest = values[(span.count - 1) * 19 / 20];
    for (size_t i = 0; i < span.count; i++) {
        ms += MIN(span.at[i].ms, longest * (double)span.at[i].steps);
        steps += (double)span.at[i].steps;
    }
    double sigma = SIGMA_PER_DEVIATION * median_deviation_in_place(values, span.count, median);
    return (Figures){median, sigma, ms / steps};
}

double pace_usual_ms(const Pace *pace)
{
    return figures_of(past(pace)).mean;
}

static void note_best(Pace *pace, int64_t now_ns)
{
    if (pace->count < 2 * (size_t)LONG_SPAN)
        return;
    double usual = pace_usual_ms(pace);
    pace->best_ms = pace->best_ms ? MIN(pace->best_ms, usual) : usual;
    if (figures_of(latest(pace, SHORT_SPAN)).mean < pace->best_ms * (1 + LEAST_RISE) ||
        !pace->near_best_ns)
        pace->near_best_ns = now_ns;
}

static void drop_oldest(Pace *pace, size_t count)
{
    pace->count -= count;
    memmove(pace->blocks, pace->blocks + count, pace->count * sizeof *pace->blocks);
}

bool pace_add(Pace *pace, double step_ms, int64_t ended_ns)
{
    pace->open = (StepBlock){pace->open.ms + step_ms, pace->open.steps + 1, ended_ns};
    bool is_in_burst = step_ms < BURST_SHARE * pace->mean_ms && pace->open.steps < LONGEST_BURST;
    if (pace->open.ms < SHORTEST_BLOCK_MS || is_in_burst)
        return false;
    StepBlock block = pace->open;
    pace->open = (StepBlock){0};
    if (++pace->blocks_seen <= WARM_UP_BLOCKS)
        return false;
    drop_oldest(pace, pace->count == PACE_BLOCKS);
    pace->blocks[pace->count++] = block;
    /* A burst that does not end is a job that has become much faster. */
    if (block.steps >= LONGEST_BURST)
        pace->mean_is_stale_until = pace->blocks_seen + SHORT_SPAN;
    if (pace->blocks_seen % BLOCKS_BETWEEN_LOOKS)
        return false;
    bool is_known = pace->count >= LATEST_SPAN && pace->blocks_seen > pace->mean_is_stale_until;
    pace->mean_ms = is_known ? pace_recent_ms(pace, 0) : 0;
    note_best(pace, ended_ns);
    return true;
}

static size_t first_after(const Pace *pace, int64_t since_ns)
{
    size_t first = 0;
    while (first < pace->count && pace->blocks[first].ended_ns <= since_ns)
        first++;
    return first;
}

double pace_recent_ms(const Pace *pace, int64_t since_ns)
{
    return figures_of(latest(pace, MIN(pace->count - first_after(pace, since_ns), SHORT_SPAN)))
        .mean;
}

/* The block from which on the steps most exceed `level`, each counting for or against alone. */
static size_t find_onset(const Pace *pace, double level, double weight_of_slow)
{
    double sum = 0, most = 0;
    size_t onset = pace->count - 1;
    for (size_t i = pace->count; i-- > past(pace).count;) {
        sum += per_step(&pace->blocks[i]) > level ? weight_of_slow : -1;
        if (sum > most) {
            most = sum;
            onset = i;
        }
    }
    return onset;
}

static bool nearly_all_exceed(Span span, double level)
{
    size_t slow = 0;
    for (size_t i = 0; i < span.count; i++)
        slow += per_step(&span.at[i]) > level;
    return slow * 10 >= span.count * 9;
}

/* A checkpoint that is written in the background begins with a pause, and slows the steps after. */
static bool follows_pause(const Pace *pace, size_t onset, double slow_ms)
{
    bool found = false;
    for (size_t i = onset - MIN(onset, 2); i < MIN(onset + 3, pace->count); i++)
        found |= per_step(&pace->blocks[i]) > PAUSE_FACTOR * slow_ms;
    return found;
}

static bool find_even_rise(const Pace *pace, Figures usual, size_t *onset)
{
    double level = usual.median + MAX(LEAST_RISE * usual.median, 2 * usual.sigma);
    Span recent = latest(pace, SHORT_SPAN);
    Figures now = figures_of(recent);
    *onset = find_onset(pace, level, 1);
    return nearly_all_exceed(recent, level) && now.mean > usual.mean * (1 + LEAST_RISE) &&
           !follows_pause(pace, *onset, now.median);
}

/* Such as every fifth step doubled, or a rise within the noise. Each quarter must show it. */
static bool find_uneven_rise(const Pace *pace, Figures usual, size_t *onset)
{
    Span recent = latest(pace, LONG_SPAN);
    double rise = figures_of(recent).mean - usual.mean;
    if (pace->count < 2 * (size_t)LONG_SPAN ||
        rise < MAX(LEAST_UNEVEN_RISE * usual.mean, usual.sigma))
        return false;
    for (size_t first = 0; first < LONG_SPAN; first += LONG_SPAN / 4) {
        if (figures_of((Span){recent.at + first, LONG_SPAN / 4}).mean - usual.mean < rise * 2 / 3)
            return false;
    }
    *onset = find_onset(pace, usual.mean * (1 + LEAST_RISE), LATEST_SPAN);
    return true;
}

bool pace_find_slowing(const Pace *pace, Slowing *slowing)
{
    Figures usual = figures_of(past(pace));
    size_t onset;
    if (!usual.mean)
        return false;
    if (find_even_rise(pace, usual, &onset) || find_uneven_rise(pace, usual, &onset)) {
        *slowing = (Slowing){usual.mean, pace->blocks[onset - 1].ended_ns};
        return true;
    }
    /* A leak is too slow for a past that moves along with it. */
    *slowing = (Slowing){pace->best_ms, pace->near_best_ns};
    return pace->best_ms && usual.mean > pace->best_ms * (1 + LEAST_CREEP) &&
           pace_is_still_slow(pace, usual.mean / (1 + LEAST_RISE));
}

bool pace_is_still_slow(const Pace *pace, double usual_ms)
{
    return figures_of(latest(pace, LATEST_SPAN)).mean > usual_ms * (1 + LEAST_RISE);
}

bool pace_has_recovered(const Pace *pace, double usual_ms)
{
    return pace->count >= SHORT_SPAN &&
           figures_of(latest(pace, SHORT_SPAN)).mean < usual_ms * (1 + RECOVERED_RISE);
}

void pace_accept(Pace *pace, const Slowing *slowing)
{
    drop_oldest(pace, first_after(pace, slowing->since_ns));
    pace->best_ms = 0;
    pace->near_best_ns = 0;
}

void pace_forget_all_but_latest(Pace *pace)
{
    drop_oldest(pace, pace->count - latest(pace, SHORT_SPAN).count);
}
