/* Where a PyTorch job that trains runs its model without gradients, as it does to evaluate. PyTorch
 * has no programs to tell that by, but numbers each op that autograd follows. */
#pragma once

#include "merge/summary/summarizer.h"

#define NO_GRAD_PROGRAM "evaluation under no_grad"

typedef VEC(Span) NoGradSpans;

/* On the loop's thread, in order. The caller frees them. */
NoGradSpans no_grad_list_spans(const Summarizer *summarizer);
