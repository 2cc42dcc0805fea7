#pragma once

#include "merge/pod/pod.h"

/* The result lives in `arena` and borrows from the pod. */
Xprof__CombinedTfDataStats *tf_data_analysis_build(const Pod *pod, Arena *arena);

/* The slowest call whose cause is in the trace; if there is none, the slowest. */
const Xprof__InputPipelineStat *
tf_data_slowest_explained_call(const Xprof__InputPipelineStats *pipeline);
