#include "tests/support/testing.h"

#include "merge/summary/work.h"

enum { SEED = 7, TRIALS = 2000, TICKS = 60 };

/* Fills `work` at random, and paints the same into one kind per tick. */
static void fill(GRand *random, Work *work, TimeKind *top)
{
    for (int spans = g_rand_int_range(random, 0, 12); spans--;) {
        int start = g_rand_int_range(random, 0, TICKS),
            end = g_rand_int_range(random, start, TICKS) + 1;
        TimeKind kind = g_rand_int_range(random, TIME_UNKNOWN + 1, TIME_KIND_COUNT);
        work_add(work, (Span){start, end}, kind);
        for (int tick = start; tick < end; tick++)
            top[tick] = MAX(top[tick], kind);
    }
    work_flatten(work);
}

TEST(totals_equal_a_count_tick_by_tick)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int trial = 0; trial < TRIALS; trial++) {
        TimeKind top[TICKS] = {0};
        Work host = {0}, device = {0};
        fill(random, &host, top);
        fill(random, &device, top);
        Span span = {g_rand_int_range(random, 0, 20), g_rand_int_range(random, 30, TICKS)};
        int64_t expected[TIME_KIND_COUNT] = {0}, totals[TIME_KIND_COUNT] = {0};
        for (int64_t tick = span.start_ps; tick < span.end_ps; tick++)
            expected[top[tick]]++;
        work_total(&host, &device, span, totals);
        assert_memory_equal(totals, expected, sizeof totals);
        VEC_FREE(&host.spans);
        VEC_FREE(&device.spans);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(totals_equal_a_count_tick_by_tick)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
