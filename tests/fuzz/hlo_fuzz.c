/* An HloProto through all that the XLA tools and the summaries do with one. */
#include "merge/hlo/dot.h"
#include "merge/hlo/memory_view.h"
#include "merge/hlo/op_facts.h"
#include "merge/hlo/text.h"
#include "tests/fuzz/fuzz.h"

static void replay_memory(const HloModule *module, int64_t space)
{
    HloMemory memory;
    if (!hlo_memory_replay(module, space, &memory, NULL))
        return;
    const Xprof__PreprocessResult *view = hlo_memory_view(module, &memory, space);
    for (size_t i = 0; i < view->n_heap_sizes; i++)
        g_assert(view->heap_sizes[i] >= 0 && view->heap_sizes[i] <= view->peak_heap_mib);
}

static void describe_without_bodies(Wire bytes)
{
    g_autoptr(HloModule) module = hlo_module_read(bytes, HLO_WITHOUT_FUSED_BODIES, NULL);
    for (size_t i = 0; module && i < module->instructions.count; i++)
        hlo_op_facts(module, module->instructions.at[i], false);
    int64_t peak_bytes;
    if (module && hlo_memory_peak(module, &peak_bytes, NULL))
        g_assert(peak_bytes >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    describe_without_bodies(wire_over(data, size));
    g_autoptr(GError) error = NULL;
    g_autoptr(HloModule) module = hlo_module_read(wire_over(data, size), HLO_WHOLE, &error);
    g_assert(!module != !error);
    if (!module)
        return 0;

    replay_memory(module, HLO_MAIN_MEMORY);
    replay_memory(module, HLO_MAIN_MEMORY + 1);
    for (size_t i = 0; i < module->instructions.count; i++)
        g_assert(hlo_op_facts(module, module->instructions.at[i], true).flops >= 0);

    FILE *sink = fopen("/dev/null", "w");
    hlo_write_module(sink, module, HLO_TEXT_LONG);
    HloGraph graph = {module->name, module->entry->root, SIZE_MAX,
                      arena_array(module->arena, HloTiming, module->instructions.count)};
    hlo_write_dot(sink, module, &graph);
    fclose(sink);
    return 0;
}
