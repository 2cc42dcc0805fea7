/* Why a host's GPUs run below their clocks. NVML can hang with the driver, so it is asked in a
 * process of its own, which is NVIDIA's nvidia-smi. */
#pragma once

#include <stdbool.h>

#include "net/child.h"

typedef struct {
    char text[256]; /* like "a power cap on GPU 0, heat on GPU 3"; empty if none, or not known */
    bool is_unwell; /* by more than the power cap, which busy GPUs often reach */
} GpuThrottling;

/* NULL on a host without nvidia-smi. */
Child *gpus_ask(Loop *loop, ChildDone *done, void *context);
GpuThrottling gpus_read_answer(const char *output);
