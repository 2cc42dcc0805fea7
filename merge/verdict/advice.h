#pragma once

#include "merge/verdict/finding.h"

#define ADVICE_ON_LAUNCHES "Launch fewer and larger kernels: compile the step, or use CUDA graphs."

/* What to do next about it, as a static sentence. */
const char *advice_for(const Podprof__Finding *finding);
