/* Input files read in place. Another process may shorten one meanwhile, as `cp` over it does, and
 * reading the lost part would raise SIGBUS. Here it reads as zeros, and mapping_check() tells. */
#pragma once

#include "common/error.h"

/* Like file_map(). The first call takes over SIGBUS. */
GBytes *mapping_open(const char *path, GError **error);

/* Lets the first `size` bytes stop counting as this process's memory. They can still be read. Does
 * nothing if the bytes are not from mapping_open(). */
void mapping_release(GBytes *file, size_t size);

/* Fails if the file at `path` has lost bytes while it was mapped. Whatever was made from the
 * mapping is then void. */
bool mapping_check(const char *path, GError **error);
