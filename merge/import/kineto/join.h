/* Kineto leaves it to the reader to find out which op and which line launched a kernel. */
#pragma once

#include "merge/import/kineto/recording.h"

/* Sorts each track by start, the longer first, and sets `op` and `source`. A kernel that is part of
 * a collective gets its `message`. */
void recording_join(Recording *recording);
