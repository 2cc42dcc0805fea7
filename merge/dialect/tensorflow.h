/* What TensorFlow's op types mean, for tools that work on totals and see no events. */
#pragma once

#include <stdbool.h>

/* Whether ops of this type send a batch to a TPU. */
bool tensorflow_type_is_infeed(const char *type);
/* Whether the op, given as NAME:TYPE, makes a compiled program wait for ops on the host. */
bool tensorflow_op_is_host_transfer(const char *op);
