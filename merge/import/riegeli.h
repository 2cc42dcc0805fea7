/* .xplane.riegeli: one trace stored as a sequence of XSpace records, so that it can pass 2 GB. */
#pragma once

#include "common/error.h"

bool riegeli_has_signature(GBytes *file);

/* The file's records as one serialized XSpace, which the caller owns. Any damage is an error,
 * whose message leaves it to the caller to name the file. */
GBytes *riegeli_read_xspace(GBytes *file, GError **error);
