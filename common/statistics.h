#pragma once

#include <stddef.h>

/* Sorts `values`. 0 if there are none. */
double median_in_place(double *values, size_t count);
/* The median distance from `center`. Overwrites `values`. */
double median_deviation_in_place(double *values, size_t count, double center);
/* The median of two or more sorted values once `own`, which is among them, is taken out. */
double median_of_others(const double *sorted, size_t count, double own);
/* For qsort(). */
int compare_doubles(const void *a, const void *b);
