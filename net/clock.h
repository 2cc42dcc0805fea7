/* This host's clocks, and what exchanges with another host prove about the difference. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

/* In nanoseconds. Deadlines use the steady clock; traces are stamped with the wall clock. */
typedef struct {
    int64_t steady, wall;
} Instant;

Instant clock_now(void);

/* This wall clock minus the other lay from `low` to `high` at the steady time `at`. Averaging
 * cannot narrow it, because a round trip does not show how its delay was split between the two
 * directions. All zeros means that nothing has been measured. */
typedef struct {
    bool known;
    int64_t low, high, at;
} ClockRange;

/* Narrows the range by one exchange: sent at `sent_wall`, stamped `remote_wall`, and back `now`. */
void clock_range_add(ClockRange *range, int64_t sent_wall, int64_t remote_wall, Instant now);

/* What still holds at another steady time, if the clocks drift by at most 500 ppm. */
ClockRange clock_range_at(ClockRange range, int64_t steady);

/* The range that holds between two measurements, while the drift keeps its direction. */
ClockRange clock_range_between(ClockRange before, ClockRange after);

int64_t clock_range_offset(ClockRange range);
/* At least 1, or 0 if nothing is known. */
int64_t clock_range_bound(ClockRange range);
