#include "net/clock.h"
#include "tests/support/testing.h"

/* An exchange that leaves at the true time `at`, from a host whose clock is `offset` ahead. */
static void exchange(ClockRange *range, int64_t at, int64_t offset, int64_t out, int64_t back)
{
    int64_t returns = at + out + back;
    clock_range_add(range, at + offset, at + out, (Instant){returns, returns + offset});
}

static void assert_holds(ClockRange range, int64_t offset, int64_t largest_bound)
{
    assert_true(ABS(clock_range_offset(range) - offset) <= clock_range_bound(range));
    assert_in_range(clock_range_bound(range), 1, largest_bound);
}

TEST(the_fastest_trip_in_each_direction_counts)
{
    ClockRange range = {0};
    assert_int_equal(clock_range_bound(range), 0);
    exchange(&range, 0, -3 * SECOND, 9 * MILLISECOND, 50 * MICROSECOND);
    assert_holds(range, -3 * SECOND, 5 * MILLISECOND);
    exchange(&range, 10 * MILLISECOND, -3 * SECOND, 50 * MICROSECOND, 9 * MILLISECOND);
    assert_holds(range, -3 * SECOND, 70 * MICROSECOND);
}

TEST(the_bound_covers_drift_and_steps)
{
    ClockRange before = {0}, after = {0};
    exchange(&before, 0, 0, MICROSECOND, MICROSECOND);
    assert_holds(clock_range_at(before, 10 * SECOND), 4 * MILLISECOND, 6 * MILLISECOND);
    exchange(&after, 10 * SECOND, MILLISECOND, MICROSECOND, MICROSECOND);
    assert_holds(clock_range_between(before, after), 0, 510 * MICROSECOND);
    assert_holds(clock_range_between(before, after), MILLISECOND, 510 * MICROSECOND);
    exchange(&after, 11 * SECOND, 7 * SECOND, MICROSECOND, MICROSECOND);
    assert_holds(after, 7 * SECOND, 2 * MICROSECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_trip_in_each_direction_counts),
        cmocka_unit_test(the_bound_covers_drift_and_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
