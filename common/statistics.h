#pragma once

#include <stddef.h>

/* Sorts `values`. 0 if there are none. */
double median_in_place(double *values, size_t count);
/* The median distance from `center`. Overwrites `values`. */
double median_deviation_in_place(double *values, size_t count, double center);
/* For qsort(). */
int compare_doubles(const void *a, const void *b);
