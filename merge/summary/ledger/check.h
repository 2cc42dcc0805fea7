#pragma once

#include <stdbool.h>

#include "proto/podprof/summary.pb-c.h"

/* Whether the indices, lengths and times of the profile's ledger can be trusted. */
bool ledger_is_whole(const Podprof__Profile *profile);
