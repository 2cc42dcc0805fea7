/* A trace through the map step. Whatever summary comes out must be one that the reduce accepts. */
#include "merge/summary/summary.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) trace = g_bytes_new_static(data, size);
    g_autoptr(Arena) arena = arena_new();
    const Podprof__Summary *summary = summarize(arena, trace, NULL, 1, &error);
    g_assert(!summary != !error);
    g_assert(summary || !strstr(error->message, "contradict"));
    g_autoptr(GBytes) encoded = summary ? summary_encode(summary) : NULL;
    g_assert(!summary || summary_decode(arena, encoded, NULL));
    return 0;
}
