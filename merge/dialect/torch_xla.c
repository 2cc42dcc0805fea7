#include "merge/dialect/dialect.h"

/* Each torch_xla.sync() launches the graph that the step has built. */
static const NameRule rules[] = {
    {"StepMarker", MEANING_JIT_CALL, MATCH_WHOLE},
    {0},
};

const Dialect torch_xla_dialect = {.rules = rules};
