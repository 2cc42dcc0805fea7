/* The data loader of many JAX jobs. It names its events after Python methods. */
#include "merge/dialect/dialect.h"

const Dialect grain_dialect = {.loader_stat = "_ipl_stage_name"};
