/* Following a capture or a fetch on the terminal: progress, the answer, Ctrl-C and the receipt. */
#pragma once

#include "cli/support/site.h"

typedef struct {
    bool show_answer; /* on stdout, as soon as there is one */
    bool interrupted; /* set by Ctrl-C */
} Following;

/* The result belongs to `arena`. */
Podprof__RunResult *follow_request(Arena *arena, const Site *site, const Podprof__Request *request,
                                   Following *following, GError **error);

/* A line for each trace, or all of it as JSON. */
void follow_print_receipt(const Podprof__RunResult *result, bool json);
