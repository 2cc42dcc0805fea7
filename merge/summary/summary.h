/* The map step: a trace becomes a summary, in the form that files and the wire carry. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "merge/summary/program_cache.h"
#include "proto/podprof/summary.pb-c.h"

/* Raise it whenever the same trace would give a summary with another meaning. Readers take
 * every earlier format too. */
enum { SUMMARY_FORMAT = 2 };

/* The errors here give the cause but not the file's name. */

/* Leaves trace_checksum 0: it takes a pass over the file, and only stored runs need it.
 * `cache` may be NULL, and changes nothing in the result. */
Podprof__Summary *summarize(Arena *arena, GBytes *trace_contents, ProgramCache *cache,
                            unsigned threads, GError **error);

/* Whether its indices and lengths can be trusted. Summaries from this header's functions can. */
bool summary_check(const Podprof__Summary *summary, GError **error);

/* The caller owns the result. */
GBytes *summary_encode(const Podprof__Summary *summary);
Podprof__Summary *summary_decode(Arena *arena, GBytes *encoded, GError **error);
/* The same with empty tables, whose unpacking takes most of the time. */
Podprof__Summary *summary_decode_profile(Arena *arena, GBytes *encoded, GError **error);
