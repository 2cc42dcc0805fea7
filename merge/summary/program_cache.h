/* A pod's hosts run the same programs, and comparing a module's bytes is far quicker than reading
 * it. A cache lets summaries share what was read, from any thread. It keeps the programs of only
 * one trace, the first to have any, so it does not grow with the pod. */
#pragma once

#include "merge/hlo/module.h"
#include "merge/trace/trace.h"

typedef struct {
    GBytes *contents; /* of the trace that `proto` lies in */
    Wire proto;
    HloDepth depth;
    HloModule *module; /* NULL if it is damaged. Its schedule may be another host's. */
    int64_t peak_bytes;
    uint64_t outline_hash;
    GError *error;
    GMutex lock; /* for calls that take a module which is not const */
} Program;

typedef struct ProgramCache ProgramCache;

ProgramCache *program_cache_new(void);
void program_cache_free(ProgramCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProgramCache, program_cache_free)

/* Takes the program from `cache`, which may be NULL, or else reads it. The caller releases it. */
Program *program_obtain(ProgramCache *cache, const Trace *trace, const TraceModule *recorded,
                        HloDepth depth);
void program_release(Program *program);
