/* Figures about jobs, which services give for Prometheus. */
#pragma once

#include "common/vec.h"

typedef struct {
    const char *name, *help; /* static; the name of a counter ends in _total */
    const char *job;
    double value;
} JobMetric;

/* Those of one name stand together. */
typedef VEC(JobMetric) JobMetrics;
