/* Faulting memory in by small pages takes about as long as all the work done in it. */
#pragma once

#include <stddef.h>

/* For a process that analyses traces: malloc keeps what is freed, and starts on huge pages. */
void heap_prepare_for_traces(void);

/* An uninitialised array, on huge pages if it is large. Free it with g_free(). */
void *heap_array(size_t count, size_t item_size);
/* The same, but it starts with the items of `array`, which it takes. */
void *heap_grow(void *array, size_t count, size_t item_size);
