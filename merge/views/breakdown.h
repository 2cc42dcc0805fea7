/* A step's time in the pod viewer's nine columns. */
#pragma once

#include "merge/pod/pod.h"

/* A column's id in the pod viewer is its value here plus one. */
typedef enum {
    COLUMN_DEVICE_COMPUTE,
    COLUMN_DEVICE_TO_DEVICE,
    COLUMN_COLLECTIVES,
    COLUMN_HOST_COMPUTE,
    COLUMN_KERNEL_LAUNCH,
    COLUMN_INPUT,
    COLUMN_OUTPUT,
    COLUMN_COMPILATION,
    COLUMN_OTHER,
    COLUMN_COUNT,
} Column;

/* Sums over any number of steps. All zeros is the empty sum. */
typedef struct {
    size_t steps;
    int64_t duration_ps;
    int64_t column_ps[COLUMN_COUNT];
} Breakdown;

char *column_name(Column column);
void breakdown_add(Breakdown *sum, const Podprof__CoreStep *step);
/* Over all the steps of all the trace's cores. */
Breakdown breakdown_of_trace(const Pod *pod, const PodTrace *trace);
/* 0 for an empty sum. */
double breakdown_share(const Breakdown *sum, Column column);
/* The largest column; of equals, the one whose name sorts last. */
Column breakdown_bottleneck(const Breakdown *sum);
