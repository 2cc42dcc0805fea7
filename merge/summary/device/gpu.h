/* The parts of gpu_device that have files of their own, and what they share. */
#pragma once

#include "merge/summary/device/device_kind.h"

void gpu_measure_steps(Summarizer *summarizer);
void gpu_count_kernels(Summarizer *summarizer);
void gpu_count_ops(Summarizer *summarizer, OpRows *rows);

TimeKind gpu_time_kind(const Summarizer *summarizer, const Plane *plane, const Event *event);

/* The instruction behind a GPU event. Nested ones are joined by "::", the innermost last. */
Wire innermost_hlo_op(const KnownStats *stats);

/* The framework op behind a GPU event, as NAME:TYPE. Empty if there is none. */
Wire framework_op(const KnownStats *stats);
