/* A job's step times, in a bounded number of points. The older a point, the longer it stands for.
 */
#pragma once

#include "proto/watch.h"

enum { HISTORY_POINTS = 1024 };

typedef Podprof__HistoryPoint HistoryPoint;

/* All zeros is empty. */
typedef struct {
    HistoryPoint points[HISTORY_POINTS]; /* oldest first */
    size_t count;
} StepHistory;

/* `ended_ns` is Unix time. */
void history_add_step(StepHistory *history, double step_ms, int64_t ended_ns);
/* Puts what an earlier collector stored before what is here. */
void history_restore(StepHistory *history, const Podprof__History *stored);
/* Copies the latest `most` points, and gives how many they are. */
size_t history_copy(const StepHistory *history, size_t most, Arena *arena, HistoryPoint ***points);
