/* A PyTorch trace through its importer, whether or not it would be recognized. What the importer
 * accepts must make a summary that the reduce accepts. */
#include "merge/import/importer.h"
#include "merge/summary/summary.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) trace = g_bytes_new_static(data, size);
    kineto_importer.identify(trace);
    g_autoptr(GBytes) xspace = kineto_importer.read_xspace(trace, &error);
    g_assert(!xspace != !error);
    if (!xspace)
        return 0;
    g_autoptr(Arena) arena = arena_new();
    const Podprof__Summary *summary = summarize(arena, xspace, NULL, 1, &error);
    g_assert_no_error(error);
    g_autoptr(GBytes) encoded = summary_encode(summary);
    g_assert(summary_decode(arena, encoded, NULL));
    return 0;
}
