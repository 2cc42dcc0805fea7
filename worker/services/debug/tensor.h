/* Reduces a tensor to its statistics as its bytes arrive, holding none of them. */
#pragma once

#include "net/control/debug.h"
#include "proto/wire.h"

enum { WIDEST_ELEMENT = 16 };

typedef struct {
    int dtype; /* TensorFlow's number for it */
    size_t rank;
    int64_t shape[DEBUG_MAX_RANK];
    int64_t count;
} TensorType;

typedef struct {
    TensorType type;
    int64_t seen, nans, infinities;
    double min, max;
    long double sum;
    /* Enough for a DebugNumericSummary of any rank, too. */
    double leading[DEBUG_MAX_VALUES + DEBUG_MAX_RANK];
    uint8_t split_element[WIDEST_ELEMENT];
    size_t split_size;
} Reduction;

void reduction_start(Reduction *reduction, const TensorType *type);

/* The next part of the tensor's content, cut anywhere. */
void reduction_add(Reduction *reduction, Wire content);

/* Fills in the type, shape and statistics of the tensor that `event->debug_op` watched. False if
 * the content does not fit the shape or the op. */
bool reduction_finish(const Reduction *reduction, Arena *arena, DebugEvent *event);
