/* The named scopes and source lines of one trace's XLA ops, which only its HLO has. */
#pragma once

#include "common/names.h"
#include "merge/summary/programs.h"
#include "merge/trace/stats.h"

/* Set `trace`, and leave the rest zero. */
typedef struct {
    Trace *trace;
    Programs *programs;
    Names op_names;
    Index positions;
    VEC(OpOrigin) known;
} OpOrigins;

/* For an event with EVENT_HLO_OP. The texts belong to the trace. */
OpOrigin op_origins_find(OpOrigins *origins, const Plane *plane, const Event *event);
void op_origins_clear(OpOrigins *origins);
