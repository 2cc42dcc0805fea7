/* Adds to findings what the workers saw beside the traces: sampled stacks, and the hardware. */
#pragma once

#include "merge/pod/pod.h"
#include "merge/verdict/finding.h"

/* Before the sentences are written. Texts belong to the pod or `arena`. */
void host_evidence_add(Podprof__Verdict *verdict, const Pod *pod, Arena *arena);
