/* The stages of inputs_find(), in order. */
#pragma once

#include "merge/inputs/inputs.h"

void inputs_list(Inputs *inputs, char *const *paths, size_t count);
/* Leaves one input for a trace that was given twice, or with its summary, or with a copy. */
void inputs_drop_repeats(Inputs *inputs);
/* Leaves one input for a rank that has several windows. */
void inputs_choose_window(Inputs *inputs);
void inputs_make_names_unique(Inputs *inputs);

/* A dropped input has no name. */
void inputs_remove_dropped(Inputs *inputs);

static inline const char *input_path(const Input *input)
{
    return input->trace_path ?: input->summary_path;
}

/* By name. Of namesakes, a trace with a plain file name comes before its copies. */
int inputs_compare(const void *left, const void *right);
/* The folder that a file belongs to, with links followed: for a run's summary, the run. The caller
 * owns it. */
char *inputs_home_of(const char *path);
/* Calls `visit` for each range of two or more inputs that have one name. They must be sorted. */
void inputs_each_namesakes(Inputs *inputs, void (*visit)(Inputs *inputs, Input *first, Input *end));
