/* Staying small between captures, since a worker's resident size may count against its job. */
#pragma once

/* Returns freed memory to the kernel, and unmaps the pages of code that were used so far. Those
 * that are needed again come back from the page cache. */
void memory_give_back(void);
