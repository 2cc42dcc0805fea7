/* A typed, growable array whose append is inlined. All zeros is the empty array. */
#pragma once

#include <glib.h>
#include <stdlib.h>

#include "common/heap.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count, capacity;                                                                    \
    }

/* Appends one item: VEC_PUSH(&spans, (Span){start, end}). Pointers to items go stale. */
#define VEC_PUSH(vec, ...)                                                                         \
    do {                                                                                           \
        if (G_UNLIKELY((vec)->count == (vec)->capacity)) {                                         \
            (vec)->capacity = (vec)->capacity * 2 + 16;                                            \
            (vec)->at = heap_grow((vec)->at, (vec)->capacity, sizeof *(vec)->at);                  \
        }                                                                                          \
        (vec)->at[(vec)->count] = __VA_ARGS__;                                                     \
        (vec)->count++;                                                                            \
    } while (0)

#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec)->at) *item = (vec)->at; item && item != (vec)->at + (vec)->count; item++)

#define VEC_LAST(vec) ((vec)->at[(vec)->count - 1])
#define VEC_SORT(vec, compare) SORT((vec)->at, (vec)->count, compare)
/* Gives back the room for more. */
#define VEC_FIT(vec)                                                                               \
    ((vec)->at = g_realloc_n((vec)->at, (vec)->capacity = (vec)->count, sizeof *(vec)->at))
#define VEC_FREE(vec) (g_free((vec)->at), (vec)->at = NULL, (vec)->count = (vec)->capacity = 0)

#define SORT(items, count, compare) sort_items(items, count, sizeof *(items), compare)

/* Most of what we sort is in order already. */
static inline void sort_items(void *items, size_t count, size_t size,
                              int compare(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        if (compare((char *)items + (i - 1) * size, (char *)items + i * size) > 0) {
            qsort(items, count, size, compare);
            return;
        }
    }
}

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
