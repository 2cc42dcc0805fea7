#pragma once

#include "merge/pod/pod.h"

/* The result lives in `arena` and borrows from the pod. */
Xprof__CombinedTfDataStats *tf_data_analysis_build(const Pod *pod, Arena *arena);
