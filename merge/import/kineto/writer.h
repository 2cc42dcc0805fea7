#pragma once

#include "merge/import/kineto/recording.h"

/* The joined recording as a serialized XSpace, which the caller owns. Frees each track's events
 * once they are written. */
GBytes *recording_write_xspace(Recording *recording);
