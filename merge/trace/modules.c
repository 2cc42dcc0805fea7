#include "merge/trace/modules.h"

#include "merge/hlo/identity.h"
#include "merge/trace/stats.h"

/* The id by which events refer to a module: a stat, else the end of the name NAME(ID). */
static uint64_t program_id(const Plane *plane, const EventType *type)
{
    Stat stat = stat_find(type_stats(plane, type), "program_id");
    if (stat.kind)
        return stat.bits;
    const char *id = strrchr(type->name, '(');
    return id && g_ascii_isdigit(id[1]) ? g_ascii_strtoull(id + 1, NULL, 10) : type->id;
}

void trace_find_modules(Trace *trace, const Plane *plane)
{
    Stat stat;
    for (uint32_t i = plane->first_type; i < plane->end_type; i++) {
        const EventType *type = &trace->types.at[i];
        for (StatCursor cursor = type_stats(plane, type); stat_next(&cursor, &stat);)
            if (stat.kind == XSTAT_BYTES && g_ascii_strcasecmp(stat.name, "Hlo Proto") == 0)
                VEC_PUSH(&trace->modules,
                         (TraceModule){program_id(plane, type), type->name, stat.text});
    }
    /* The first recorders made each module a nameless stat of the plane itself. */
    for (StatCursor cursor = plane_stats(plane); stat_next(&cursor, &stat);)
        if (stat.kind == XSTAT_BYTES && wire_size(hlo_proto_name(stat.text)))
            VEC_PUSH(&trace->modules,
                     (TraceModule){hlo_proto_id(stat.text),
                                   text_from_wire(trace->arena, hlo_proto_name(stat.text)),
                                   stat.text});
}
