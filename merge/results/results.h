/* What `podprof merge` leaves behind. */
#pragma once

#include <stdio.h>

#include "merge/report/timeline/pod_timeline.h"

/* Fails with ERROR_USAGE if a result file in `directory` would replace an input. */
bool results_check_apart(const Inputs *inputs, const char *directory, GError **error);

/* Each file appears whole or not at all. The first of these makes `directory`. `threads` is 0 for
 * one per file. */
bool results_write_verdict(const Verdict *verdict, const char *directory, GError **error);
bool results_write_rest(const Pod *pod, const Verdict *verdict, PodTimeline *timeline,
                        const char *directory, unsigned threads, GError **error);

/* The short table, the warnings and the verdict, safe for a terminal. */
void results_print(const Pod *pod, const Verdict *verdict, FILE *stream);
/* Those from `first` on. */
void results_print_warnings(const Pod *pod, size_t first, FILE *stream);
