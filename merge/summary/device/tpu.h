/* The parts of tpu_device that have files of their own, and what they share. */
#pragma once

#include "merge/summary/device/device_kind.h"

void tpu_measure_steps(Summarizer *summarizer);
void tpu_count_ops(Summarizer *summarizer, OpRows *rows);

TimeKind tpu_time_kind(const char *category);

static inline char *tpu_category(const Summarizer *summarizer, uint32_t type)
{
    return summarizer->tpu_categories.texts.at[summarizer->tpu_category_of_type[type]];
}
