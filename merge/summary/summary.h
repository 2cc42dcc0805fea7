/* The map step: a trace becomes a summary, in the form that files and the wire carry. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "proto/summary.pb-c.h"

/* Raise it whenever the same trace would give a summary with another meaning. */
enum { SUMMARY_FORMAT = 1 };

/* The caller owns the result. The errors here give the cause but not the file's name. */
GBytes *summarize(GBytes *trace_contents, unsigned threads, GError **error);

GBytes *summary_encode(const Podprof__Summary *summary);
/* Checks the summary through, so that its indices and lengths can be trusted. */
Podprof__Summary *summary_decode(Arena *arena, GBytes *encoded, GError **error);
