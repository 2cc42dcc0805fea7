#include "merge/tools/timeline/op_origins.h"

#include "merge/summary/device/gpu.h"

OpOrigin op_origins_find(OpOrigins *origins, const Plane *plane, const Event *event)
{
    Trace *trace = origins->trace;
    if (!origins->programs)
        origins->programs = programs_read(trace, NULL, false);
    KnownStats stats;
    event_known_stats(trace, plane, event, &stats);
    Wire op = innermost_hlo_op(&stats);
    if (wire_done(&op))
        return (OpOrigin){"", ""};
    uint64_t program = stats_integer(&stats, STAT_PROGRAM_ID);
    uint32_t name = names_intern(&origins->op_names, trace->arena, op.at, wire_size(op));
    uint32_t position = index_add(&origins->positions, program, name, origins->known.count);
    if (position == origins->known.count)
        VEC_PUSH(&origins->known, programs_origin(origins->programs, trace->arena, program,
                                                  origins->op_names.texts.at[name]));
    return origins->known.at[position];
}

void op_origins_clear(OpOrigins *origins)
{
    programs_free(origins->programs);
    names_clear(&origins->op_names);
    index_clear(&origins->positions);
    VEC_FREE(&origins->known);
}
