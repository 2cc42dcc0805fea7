/* A program may call thousands of collectives in one run, which a ledger cannot hold for every core
 * of a pod. It then keeps a sample of them, which all cores that run the program choose alike. */
#pragma once

#include "merge/summary/collectives.h"

/* A call's place among those of its name in its launch. */
typedef struct {
    uint32_t before, after;
    bool is_kept;
} CallTurn;

/* One for each call, which must come by rising end. The caller owns them. */
CallTurn *sample_calls(const Podprof__Profile *profile, const CollectiveCall *calls, size_t count);
