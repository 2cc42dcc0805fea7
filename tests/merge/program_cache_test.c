#include "tests/support/testing.h"

#include "merge/summary/program_cache.h"

#define RANK(number) FIXTURES "/recorded/jax-3rank-shardmap-slow0/rank" #number ".xplane.pb"

TEST(real_ranks_share_programs_whose_schedules_are_in_another_order)
{
    g_autoptr(ProgramCache) cache = program_cache_new();
    g_autoptr(Trace) first = trace_open(RANK(0), NULL);
    g_autoptr(Trace) second = trace_open(RANK(1), NULL);
    VEC_EACH(recorded, &first->modules)
        program_release(program_obtain(cache, first, recorded, HLO_WHOLE));
    int reordered = 0;
    VEC_EACH(recorded, &second->modules) {
        Program *program = program_obtain(cache, second, recorded, HLO_WHOLE);
        if (program->contents == first->contents)
            reordered +=
                memcmp(program->proto.at, recorded->proto.at, wire_size(program->proto)) != 0;
        program_release(program);
    }
    assert_true(reordered > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_ranks_share_programs_whose_schedules_are_in_another_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
