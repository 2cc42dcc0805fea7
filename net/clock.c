#include "net/clock.h"

#include <glib.h>
#include <time.h>

/* 500 ppm, the fastest that NTP slews a clock. */
enum { DRIFT_ONE_IN = 2000 };

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

Instant clock_now(void)
{
    return (Instant){read_clock(CLOCK_MONOTONIC), read_clock(CLOCK_REALTIME)};
}

ClockRange clock_range_at(ClockRange range, int64_t steady)
{
    int64_t drift = ABS(steady - range.at) / DRIFT_ONE_IN;
    return range.known ? (ClockRange){true, range.low - drift, range.high + drift, steady} : range;
}

void clock_range_add(ClockRange *range, int64_t sent_wall, int64_t remote_wall, Instant now)
{
    if (now.wall < sent_wall)
        return;
    int64_t drift = (now.wall - sent_wall) / DRIFT_ONE_IN;
    ClockRange fresh = {true, sent_wall - remote_wall - drift, now.wall - remote_wall + drift,
                        now.steady};
    ClockRange old = clock_range_at(*range, now.steady);
    /* If the old and the new range do not overlap, a clock was set: keep only the new one. */
    if (old.known && old.low <= fresh.high && fresh.low <= old.high) {
        fresh.low = MAX(fresh.low, old.low);
        fresh.high = MIN(fresh.high, old.high);
    }
    *range = fresh;
}

ClockRange clock_range_between(ClockRange before, ClockRange after)
{
    return (ClockRange){true, MIN(before.low, after.low), MAX(before.high, after.high), after.at};
}

int64_t clock_range_offset(ClockRange range)
{
    return range.low + (range.high - range.low) / 2;
}

int64_t clock_range_bound(ClockRange range)
{
    return range.known ? (range.high - range.low) / 2 + 1 : 0;
}
