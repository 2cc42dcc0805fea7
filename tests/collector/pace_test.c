#include "collector/services/watch/pace.h"
#include "tests/support/made_up_job.h"
#include "tests/support/testing.h"

enum { ONSET = 400, SEEDS = 20 };

/* A step's length in usual steps. `since` counts from ONSET, and is negative before. */
typedef double Shape(int since);

/* How many steps after ONSET a slowing is found, or `steps` if none is. */
static int steps_to_notice(Shape *shape, double noise, uint32_t seed, int steps)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree Pace *pace = g_new0(Pace, 1);
    Slowing slowing;
    for (int since = -ONSET; since < steps; since++) {
        if (pace_add(pace, 100 * shape(since) * made_up_noise(random, noise), ONSET + since + 1) &&
            pace_find_slowing(pace, &slowing))
            return since + 1;
    }
    return steps;
}

static double a_fifth_slower(int since)
{
    return since < 0 ? 1 : 1.2;
}

static double every_fifth_doubled(int since)
{
    return since >= 0 && since % 5 == 0 ? 2 : 1;
}

static double leaking(int since)
{
    return 1 + MAX(since, 0) * 1e-4;
}

static double saving_in_the_background(int since)
{
    return since < 0 || since > 60 ? 1 : since ? 1.5 : 30;
}

static double warming_up(int since)
{
    return 1 + 3.0 / (since + ONSET + 1) + (since == -ONSET ? 1000 : 0);
}

TEST(slowings_are_noticed_in_time)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        assert_in_range(steps_to_notice(a_fifth_slower, 0.02, seed, 1000), 1, 50);
        assert_in_range(steps_to_notice(a_fifth_slower, 0.10, seed, 1000), 1, 120);
        assert_in_range(steps_to_notice(every_fifth_doubled, 0.02, seed, 1000), 1, 120);
    }
    assert_in_range(steps_to_notice(leaking, 0.02, 0, 5000), 2500, 3500);
}

TEST(warm_up_and_a_checkpoint_in_the_background_are_no_slowing)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        assert_int_equal(steps_to_notice(warming_up, 0.02, seed, 200), 200);
        assert_int_equal(steps_to_notice(saving_in_the_background, 0.02, seed, 200), 200);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slowings_are_noticed_in_time),
        cmocka_unit_test(warm_up_and_a_checkpoint_in_the_background_are_no_slowing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
