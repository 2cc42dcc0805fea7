/* Decodes the tensorflow.Event messages that debug ops send. */
#pragma once

#include "worker/services/debug/tensor.h"

typedef enum { EVENT_MALFORMED, EVENT_FOREIGN, EVENT_RUN, EVENT_GRAPH, EVENT_TENSOR } EventKind;

typedef struct {
    /* The kind that the sender intended. It may wait for a reply even if the rest is not `valid`.
     */
    EventKind kind;
    bool valid;
    int64_t time_ns; /* on the sender's clock; 0 if it states none */

    int64_t step, run_index; /* of a run */

    /* A chunk of a graph or a tensor. All chunks of one have the same `identity`. */
    const char *identity, *device;
    int64_t chunk, chunks;
    Wire content;

    const char *key; /* of a tensor: NODE:SLOT:OP */
    DebugWatch watch;
    TensorType type;
} TfEvent;

/* `event` borrows from `message`, and its text is in `arena`. */
void tf_event_decode(Wire message, Arena *arena, TfEvent *event);
