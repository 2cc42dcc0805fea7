/* Pairs each send with its receive. Traces seldom name the peer, but a send ends only once its
 * receive is posted, so the two overlap, and one that had to wait ends with the other. */
#pragma once

#include "merge/verdict/graph/graph.h"

typedef struct {
    int64_t arrival_ns, end_ns;
    uint32_t trace;
    uint32_t channel; /* only messages of one channel pair */
    Podprof__CollectiveOp__Direction direction;
    uint32_t call;    /* the caller's own */
    uint32_t partner; /* the result: a `call`, or INDEX_NONE */
} PeerMessage;

/* Times that agree within `doubt_ns` may be the same. */
void messages_pair(PeerMessage *messages, size_t count, int64_t doubt_ns);
