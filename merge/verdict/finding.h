/* Short names for a finding's enums. */
#pragma once

#include "proto/podprof/verdict.pb-c.h"

#define KIND(kind) PODPROF__FINDING__KIND__##kind
#define PATTERN(pattern) PODPROF__FINDING__PATTERN__##pattern
#define CAUSE(kind) PODPROF__FINDING__CAUSE_KIND__##kind
