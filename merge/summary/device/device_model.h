/* Which device a plane came from, and what that device can do. */
#pragma once

#include "merge/summary/summarizer.h"

/* Each sets profile->device_type, like "Nvidia GPU (Hopper)" or "TPU v4", and summary->perf_env. */
void describe_gpu_model(Summarizer *summarizer, const Plane *plane);
void describe_tpu_model(Summarizer *summarizer, const Plane *plane);
