/* A trace of any format may be compressed as a whole, with gzip or zstd. */
#pragma once

#include "common/error.h"

/* The length of the suffix that compression adds to a lower-case file name, or 0. */
size_t unpack_suffix_length(const char *file_name);

/* Gives a file's contents piece by piece, unpacked if its first bytes say that it is compressed. */
typedef struct Unpacker Unpacker;

/* Borrows `file`. */
Unpacker *unpacker_new(GBytes *file);
void unpacker_free(Unpacker *unpacker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unpacker, unpacker_free)

/* Returns how many bytes it wrote. Fewer than `room` means that there are no more. */
size_t unpacker_read(Unpacker *unpacker, void *out, size_t room);
/* Fails if the contents ended early, because the compressed data is truncated or damaged. */
bool unpacker_check(const Unpacker *unpacker, GError **error);

/* Real traces shrink some 3 to 50 times. */
enum { UNPACK_MAX_EXPANSION = 500 };

/* All the contents: the file itself, or a copy in memory. The caller owns them. */
GBytes *unpack_whole(GBytes *file, GError **error);
