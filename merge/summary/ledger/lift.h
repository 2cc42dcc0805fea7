#pragma once

#include "common/arena.h"
#include "proto/podprof/summary.pb-c.h"

/* A coarse ledger, in `arena`, from what a summary of format 1 has. It has no host's lane, one call
 * for each launch, and calls everything work that is neither a collective nor input. */
Podprof__Ledger *ledger_lift(const Podprof__Profile *profile, Arena *arena);
