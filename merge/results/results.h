/* What `podprof merge` leaves behind. */
#pragma once

#include <stdio.h>

#include "merge/verdict/verdict.h"

/* Writes every result file into `directory`, which it makes. Each appears whole or not at all.
 * `threads` is 0 for one per file. */
bool results_write(const Pod *pod, const Verdict *verdict, const char *directory, unsigned threads,
                   GError **error);

/* The short table, the warnings and the verdict, safe for a terminal. */
void results_print(const Pod *pod, const Verdict *verdict, FILE *stream);
