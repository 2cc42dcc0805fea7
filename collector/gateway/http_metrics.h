/* The pod's status in Prometheus's text format. */
#pragma once

#include "collector/core/job_metrics.h"
#include "proto/podprof/control.pb-c.h"

/* For g_free(). */
char *http_metrics_format(const Podprof__PodStatus *status, const JobMetrics *jobs);
