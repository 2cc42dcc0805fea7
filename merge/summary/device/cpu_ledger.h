#pragma once

#include "merge/summary/device/device_kind.h"

void cpu_list_ledger_work(const Summarizer *summarizer, const CoreSource *core, CoreWork *work);
