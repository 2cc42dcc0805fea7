/* Files that appear whole or not at all, and files read in place. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "common/error.h"

/* Writes to `stream`, which is buffered. Write errors need no checking: file_write() sees them. */
typedef bool FileWriter(FILE *stream, void *context, GError **error);

/* Replaces `path` atomically and durably with what `writer` produces. */
bool file_write(const char *path, FileWriter *writer, void *context, GError **error);
bool file_write_bytes(const char *path, const void *data, size_t size, GError **error);

/* Gives a finished file its final name; both survive a power cut once this returns. */
bool file_commit(const char *from, const char *to, GError **error);

/* Makes the directory and its parents. */
bool file_make_directory(const char *path, GError **error);

/* Removes what it can of a directory and all below it, following no links. */
void file_remove_tree(const char *path);

typedef enum { LIST_ALL, LIST_DIRECTORIES } ListFilter;

/* The names in a directory, numbers by value; none if it cannot be read. The caller owns them. */
GPtrArray *file_list(const char *directory, ListFilter filter);

/* Fails with ERROR_USAGE if the two paths, with links followed, lead to one file. */
bool file_check_apart(const char *input, const char *output, GError **error);

/* Maps a regular file read-only. The caller owns the result. */
GBytes *file_map(const char *path, GError **error);

/* The checksum of traces everywhere: XXH3, 64 bits, seed 0. */
uint64_t file_checksum(GBytes *contents);
