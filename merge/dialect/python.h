/* What Python's stacks, frames and names say about the code. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"
#include "proto/wire.h"

/* FILE:LINE of the user's innermost frame, or "". `stack` has a FILE:LINE or FILE:LINE:COLUMN on
 * each line, innermost first. Code outside the installed packages is the user's; if there is none,
 * so is that of any package that is not a framework. */
char *python_user_line(Arena *arena, Wire stack);

typedef struct {
    char *where;          /* FILE:LINE, owned; NULL for a built-in function */
    const char *function; /* borrowed from the name */
    bool is_framework;    /* as far as the name tells; JAX's tracer gives no folders */
} PythonFrame;

/* From the name of an event of Python's tracer, like "$train.py:12 log_metrics", or of
 * PyTorch's, like "train.py(12): log_metrics". */
PythonFrame python_frame_parse(const char *name);
void python_frame_clear(PythonFrame *frame);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PythonFrame, python_frame_clear)

/* Both are FILE:LINE. */
bool python_same_file(const char *where, const char *other);

/* Whether the words of an annotation's or a function's name say that it fetches training data. */
bool python_name_suggests_input(const char *name);
/* Looser, and so fit only for advice. */
bool python_name_suggests_reading(const char *name);
/* The same for the name of a step or a program, and what it does to the model. */
bool python_name_suggests_evaluation(const char *name);
bool python_name_suggests_training(const char *name);
