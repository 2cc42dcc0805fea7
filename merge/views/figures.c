#include "merge/views/figures.h"

#include <math.h>

#include "proto/message.h"

void series_add(Series *series, double value)
{
    series->least = series->count ? MIN(series->least, value) : value;
    series->most = series->count ? MAX(series->most, value) : value;
    series->sum += value;
    double deviation = value - series->mean;
    series->mean += deviation / ++series->count;
    series->squared_deviations += deviation * (value - series->mean);
}

Xprof__StepSummary *series_summary(const Series *series, Arena *arena)
{
    Xprof__StepSummary *summary = MESSAGE_NEW(arena, xprof__step_summary);
    summary->average = series->mean;
    summary->minimum = series->least;
    summary->maximum = series->most;
    if (series->count > 1)
        summary->standard_deviation = sqrt(series->squared_deviations / (series->count - 1));
    return summary;
}

typedef struct {
    double us;
    uint32_t trace;
} CallTime;

static int by_time_then_trace(const void *left, const void *right)
{
    const CallTime *a = left, *b = right;
    return COMPARE(a->us, b->us) ?: COMPARE(a->trace, b->trace);
}

Xprof__Spread *spread_of(const Pod *pod, const Shares *shares, Arena *arena)
{
    g_autofree CallTime *times = g_new(CallTime, shares->count);
    size_t count = 0;
    SHARES_EACH(share, shares) {
        if (share->occurrences)
            times[count++] =
                (CallTime){share->self_time_ps / PS_PER_US_REAL / share->occurrences, share->trace};
    }
    if (!count)
        return NULL;
    SORT(times, count, by_time_then_trace);
    Xprof__Spread *spread = MESSAGE_NEW(arena, xprof__spread);
    spread->traces = count;
    spread->fastest_us = times[0].us;
    spread->fastest_trace = pod->traces.at[times[0].trace].name;
    spread->median_us = (times[(count - 1) / 2].us + times[count / 2].us) / 2;
    spread->slowest_us = times[count - 1].us;
    spread->slowest_trace = pod->traces.at[times[count - 1].trace].name;
    return spread;
}
