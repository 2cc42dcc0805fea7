#pragma once

#include "merge/pod/pod.h"

/* The result lives in `arena` and borrows from the pod. */
Xprof__CombinedTfDataStats *tf_data_analysis_build(const Pod *pod, Arena *arena);

/* What `analysis` suggests for one of the trace's pipelines; "" for a device's. Do not free it. */
char *tf_data_advice(const Xprof__CombinedTfDataStats *analysis, const PodTrace *trace,
                     const Xprof__InputPipelineStats *pipeline);

/* The slowest call whose cause is in the trace; if there is none, the slowest. */
const Xprof__InputPipelineStat *
tf_data_slowest_explained_call(const Xprof__InputPipelineStats *pipeline);
