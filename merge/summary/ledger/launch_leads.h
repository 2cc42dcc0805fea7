#pragma once

#include "merge/summary/ledger/writer.h"
#include "merge/summary/summarizer.h"

/* Fills a written lane's `launch_leads_ns`, from kernels that say when they were launched. */
void lane_add_launch_leads(const Summarizer *summarizer, const LedgerWriter *writer,
                           const Plane *plane, Podprof__Lane *lane);
