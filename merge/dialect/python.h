/* What the paths in a Python stack say about whose code they are. */
#pragma once

#include "common/arena.h"
#include "proto/wire.h"

/* FILE:LINE of the user's innermost frame, or "". `stack` has a FILE:LINE or FILE:LINE:COLUMN on
 * each line, innermost first. Code outside the installed packages is the user's; if there is none,
 * so is that of any package that is not a framework. */
char *python_user_line(Arena *arena, Wire stack);
