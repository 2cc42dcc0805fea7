/* What a summary takes from the HLO modules inside a trace. One that cannot be read is treated
 * as absent, with a warning in the summary. */
#pragma once

#include "merge/summary/program_cache.h"
#include "proto/podprof/summary.pb-c.h"

typedef struct Programs Programs;

/* Borrows `trace`. `cache` may be NULL. Ops can be described with their costs only if that is asked
 * for here. */
Programs *programs_read(const Trace *trace, ProgramCache *cache, bool with_costs);
void programs_free(Programs *programs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Programs, programs_free)

/* The opcode of an instruction, like all-reduce for psum.7, or NULL if the trace does not have it.
 * For an asynchronous wrapper, the opcode of what it wraps. Valid as long as `programs`. */
const char *programs_opcode(Programs *programs, uint64_t program_id, const char *op_name);

/* Where an op comes from in the user's program. Texts are empty if unknown. */
typedef struct {
    char *scope; /* like jit(net)/encoder/dot_general */
    char *where; /* FILE:LINE, and never one of a framework's files */
} OpOrigin;

/* The texts are in `arena`. */
OpOrigin programs_origin(Programs *programs, Arena *arena, uint64_t program_id,
                         const char *op_name);

/* Fills in the category, provenance, long name, flops and bytes of the op that hlo_module_id and
 * name identify, for that many executions (on a CPU pass 0: the counts are for GPUs). Leaves it
 * alone if the trace does not have it. */
void programs_describe_op(Programs *programs, Arena *arena, Xprof__OpMetrics *op,
                          uint64_t executions);

/* Appends to summary->modules, and to the profile's warnings and collective_ops. The profile must
 * have its collective_names by then. */
void programs_summarize(Programs *programs, Arena *arena, Podprof__Summary *summary);
