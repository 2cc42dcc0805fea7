/* The parts of the input pipeline analysis, which the overview page includes. Messages are in
 * `arena` and borrow from the pod. */
#pragma once

#include "merge/views/figures.h"
#include "proto/packed.h"

/* The category of a wait for PyTorch's loader, which has no stages. */
#define INPUT_OF_LOADER "DataLoader"

typedef Xprof__InputPipelineAnalysisResult InputAnalysis;

InputAnalysis *input_analysis_new(const Pod *pod, Arena *arena);

/* Each fills in the step details, their summaries, the shares of step time and the bottleneck
 * analysis. The hosts must be filled in already. */
void input_steps_generic(const Pod *pod, Arena *arena, InputAnalysis *analysis);
void input_steps_tpu(const Pod *pod, Arena *arena, InputAnalysis *analysis);

/* Fills in the hosts' input ops, their sums by category, and advice on the largest. */
void input_ops_analyze(const Pod *pod, Arena *arena, InputAnalysis *analysis);

/* Judges analysis->input_percent. */
void input_judge(Arena *arena, const InputAnalysis *analysis, char **classification,
                 char **statement);
