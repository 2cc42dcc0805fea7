#include "common/heap.h"

#include <glib.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20, KEPT_BYTES = 32 << 20 };

static void advise_huge_pages(char *memory, size_t bytes)
{
    size_t unaligned = -(uintptr_t)memory % HUGE_PAGE_BYTES;
    if (bytes >= unaligned + HUGE_PAGE_BYTES)
        madvise(memory + unaligned, (bytes - unaligned) & -(size_t)HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

void heap_prepare_for_traces(void)
{
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * KEPT_BYTES);
    /* The advice outlasts the block, and later blocks are cut from its place. */
    g_free(heap_array(KEPT_BYTES - HUGE_PAGE_BYTES, 1));
}

void *heap_array(size_t count, size_t item_size)
{
    char *memory = g_malloc_n(MAX(count, 1), item_size);
    advise_huge_pages(memory, count * item_size);
    return memory;
}
