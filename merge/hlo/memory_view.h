/* A replay of a module's memory as the message that memory_viewer answers with. */
#pragma once

#include "merge/hlo/memory.h"
#include "proto/upstream/memory_viewer.pb-c.h"

/* The result lives as long as the module. */
Xprof__PreprocessResult *hlo_memory_view(const HloModule *module, const HloMemory *memory,
                                         int64_t space);

/* NULL if the module does not say where the instruction comes from. */
Xprof__SourceInfo *hlo_source_info(Arena *arena, const HloModule *module,
                                   const HloInstruction *instruction);
