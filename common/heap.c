#include "common/heap.h"

#include <glib.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE_BYTES = 2 << 20, KEPT_BYTES = 32 << 20 };

/* Whole pages, since realloc can remap only a block that the advice has not split. */
static void *advise_huge_pages(char *memory, size_t bytes, size_t least_bytes)
{
    size_t into_page = (uintptr_t)memory % getpagesize();
    if (bytes >= least_bytes)
        madvise(memory - into_page, bytes + into_page, MADV_HUGEPAGE);
    return memory;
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
    return advise_huge_pages(g_malloc_n(MAX(count, 1), item_size), count * item_size,
                             HUGE_PAGE_BYTES);
}

void *heap_grow(void *array, size_t count, size_t item_size)
{
    /* The last huge page in use may be nearly all waste, so it takes several to be worth it. */
    return advise_huge_pages(g_realloc_n(array, count, item_size), count * item_size,
                             (size_t)4 * HUGE_PAGE_BYTES);
}
