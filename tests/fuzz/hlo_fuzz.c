/* An HloProto through all that the XLA tools and the summaries do with one. */
#include "merge/hlo/dot.h"
#include "merge/hlo/memory.h"
#include "merge/hlo/op_facts.h"
#include "merge/hlo/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(HloModule) module = hlo_module_read(wire_over(data, size), &error);
    g_assert(!module != !error);
    if (!module)
        return 0;

    HloMemory memory;
    if (hlo_memory_replay(module, HLO_MAIN_MEMORY, &memory, NULL))
        for (size_t i = 0; i <= memory.trace.event_count; i++)
            g_assert(memory.curve[i].padded >= 0 && memory.curve[i].padded <= memory.peak.padded);
    for (size_t i = 0; i < module->instructions.count; i++)
        g_assert(hlo_instruction_facts(module, module->instructions.at[i]).flops >= 0);

    FILE *sink = fopen("/dev/null", "w");
    hlo_write_module(sink, module, HLO_TEXT_LONG);
    HloGraph graph = {module->name, module->entry->root, SIZE_MAX,
                      arena_array(module->arena, HloTiming, module->instructions.count)};
    hlo_write_dot(sink, module, &graph);
    fclose(sink);
    return 0;
}
