/* Which device a plane came from, and what that device can do. */
#pragma once

#include "merge/trace/trace.h"
#include "proto/upstream/op_stats.pb-c.h"

/* Like "Nvidia GPU (Hopper)" or "TPU v4". `plane` is a GPU's or a TPU's. */
char *device_model_name(Arena *arena, const Plane *plane);
Xprof__PerfEnv *device_model_peaks(Arena *arena, const Plane *plane);
