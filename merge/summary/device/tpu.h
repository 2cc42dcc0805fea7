/* The parts of tpu_device that have files of their own, and what they share. */
#pragma once

#include "merge/summary/device/device_kind.h"

void tpu_measure_steps(Summarizer *summarizer);
void tpu_count_ops(Summarizer *summarizer, OpRows *rows);
void tpu_find_collectives(Collectives *found, const CoreSource *core);
void tpu_list_ledger_work(const Summarizer *summarizer, const CoreSource *core, CoreWork *work);

TimeKind tpu_time_kind(const char *category);

static inline char *tpu_category(const Summarizer *summarizer, uint32_t type)
{
    return summarizer->tpu_categories.texts.at[summarizer->tpu_category_of_type[type]];
}

/* An op's event is named by all of its HLO text, unless it has a shorter name too. */
static inline const char *tpu_op_name(const EventType *type)
{
    return type->display_name[0] ? type->display_name : type->name + (type->name[0] == '%');
}
