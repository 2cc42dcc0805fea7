/* Moves the file that a rank wrote into the spool, compressed with gzip, which PyTorch's own tools
 * read too. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

/* It may be another user's doing that is at `from`, so only a plain file of `owner`'s is read.
 * Takes seconds, and lowers the calling thread's priority for good. */
bool pack_trace(const char *from, uid_t owner, const char *to, GError **error);
