/* A trace of any format may be compressed as a whole, with gzip or zstd. */
#pragma once

#include "common/error.h"

/* The length of the suffix that compression adds to a lower-case file name, or 0. */
size_t unpack_suffix_length(const char *file_name);

/* The trace in a file: mapped, or unpacked into memory if its first bytes say that it is
 * compressed. The caller owns it, and calls mapping_check() after reading it. The error names the
 * file. */
GBytes *unpack_file(const char *path, GError **error);
