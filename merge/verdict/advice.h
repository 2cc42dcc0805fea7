#pragma once

#include "merge/verdict/finding.h"

/* What to do next about it, as a static sentence. */
const char *advice_for(const Podprof__Finding *finding);
