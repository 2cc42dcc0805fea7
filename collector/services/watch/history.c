#include "collector/services/watch/history.h"

#include <math.h>

#include "net/clock.h"

#define POINT_TIME (2 * SECOND)

static void absorb(HistoryPoint *point, const HistoryPoint *next)
{
    double ms =
        point->step_time_ms * (double)point->steps + next->step_time_ms * (double)next->steps;
    point->steps += next->steps;
    point->step_time_ms = ms / (double)MAX(point->steps, 1);
    point->longest_ms = MAX(point->longest_ms, next->longest_ms);
}

/* Joins the two points that together are shortest for their age. */
static void make_room(StepHistory *history, int64_t now_ns)
{
    HistoryPoint *points = history->points;
    size_t best = 0;
    double least = INFINITY;
    for (size_t i = 0; i + 2 < history->count; i++) {
        double share = (double)(points[i + 2].start_ns - points[i].start_ns) /
                       (double)MAX(now_ns - points[i].start_ns, 1);
        if (share < least) {
            least = share;
            best = i;
        }
    }
    absorb(&points[best], &points[best + 1]);
    history->count--;
    memmove(&points[best + 1], &points[best + 2], (history->count - best - 1) * sizeof *points);
}

static void append(StepHistory *history, const HistoryPoint *point)
{
    if (history->count == HISTORY_POINTS)
        make_room(history, point->start_ns);
    history->points[history->count++] = *point;
}

void history_add_step(StepHistory *history, double step_ms, int64_t ended_ns)
{
    HistoryPoint step = PODPROF__HISTORY_POINT__INIT;
    step.start_ns = ended_ns - (int64_t)(step_ms * MILLISECOND);
    step.steps = 1;
    step.step_time_ms = step.longest_ms = step_ms;
    if (history->count && step.start_ns - history->points[history->count - 1].start_ns < POINT_TIME)
        absorb(&history->points[history->count - 1], &step);
    else
        append(history, &step);
}

void history_restore(StepHistory *history, const Podprof__History *stored)
{
    g_autofree StepHistory *newer = g_memdup2(history, sizeof *history);
    history->count = 0;
    for (size_t i = 0; i < stored->n_points; i++)
        append(history, stored->points[i]);
    for (size_t i = 0; i < newer->count; i++)
        append(history, &newer->points[i]);
}

size_t history_copy(const StepHistory *history, size_t most, Arena *arena, HistoryPoint ***points)
{
    size_t count = MIN(most, history->count);
    *points = arena_array(arena, HistoryPoint *, count);
    for (size_t i = 0; i < count; i++)
        (*points)[i] =
            arena_copy(arena, &history->points[history->count - count + i], sizeof(HistoryPoint));
    return count;
}
