#include "common/statistics.h"

#include <math.h>

#include "common/vec.h"

int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double median_in_place(double *values, size_t count)
{
    SORT(values, count, compare_doubles);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : 0;
}

double median_deviation_in_place(double *values, size_t count, double center)
{
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - center);
    return median_in_place(values, count);
}

double median_of_others(const double *sorted, size_t count, double own)
{
    size_t low = (count - 2) / 2, high = (count - 1) / 2;
    return (sorted[low + (own <= sorted[low])] + sorted[high + (own <= sorted[high])]) / 2;
}
