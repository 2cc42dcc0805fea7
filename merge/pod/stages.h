/* The stages of pod_build(), in order. */
#pragma once

#include "merge/pod/pod.h"

/* Adds a trace, copying what the pod keeps of its summary. */
void pod_fold(Pod *pod, const Input *input, const Podprof__Summary *summary);
/* The two halves of that. Tables too are added in the order of the traces. */
void pod_fold_profile(Pod *pod, const Input *input, const Podprof__Summary *summary);
void pod_fold_tables(Pod *pod, uint32_t trace, const Podprof__Summary *summary);
void pod_finish_tables(Pod *pod);
void pod_finish_folding(Pod *pod);
void pod_set_clocks(Pod *pod);
void pod_match_launches(Pod *pod);
void pod_pair_steps(Pod *pod);
void pod_diagnose(Pod *pod);
