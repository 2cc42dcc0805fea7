/* report.html: one page that needs no network, made from the pod model alone. */
#pragma once

#include "merge/report/timeline/pod_timeline.h"
#include "proto/podprof/report.pb-c.h"

/* The page's data, which lives in `arena` and borrows from the rest. `timeline` may be NULL. */
Podprof__Report *report_build(const Pod *pod, const Verdict *verdict, PodTimeline *timeline,
                              Arena *arena);
bool report_save(const char *path, Podprof__Report *report, GError **error);

/* The JSON in a saved page, which the caller owns. NULL unless that page has this program's
 * scripts, and is of traces with just these names. */
GBytes *report_extract_data(GBytes *page, const Inputs *inputs);
