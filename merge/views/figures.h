/* Arithmetic that several tools share. */
#pragma once

#include "merge/pod/pod.h"
#include "proto/upstream/input_pipeline.pb-c.h"

#define PS_PER_NS_REAL 1e3
#define PS_PER_US_REAL 1e6
#define PS_PER_MS_REAL 1e9

/* 0 where the whole is 0. */
static inline double ratio(double part, double whole)
{
    return whole ? part / whole : 0;
}

static inline double percent(double part, double whole)
{
    return 100 * ratio(part, whole);
}

/* Running statistics. All zeros is the empty series. */
typedef struct {
    size_t count;
    double sum, mean, squared_deviations, least, most;
} Series;

void series_add(Series *series, double value);
Xprof__StepSummary *series_summary(const Series *series, Arena *arena);

/* How a row's self time per call differs between traces. NULL if it has no calls. */
Xprof__Spread *spread_of(const Pod *pod, const Shares *shares, Arena *arena);
