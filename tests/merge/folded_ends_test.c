/* Leaving out the events that only mark an end changes nothing about the others. */
#include "merge/import/importer.h"
#include "merge/trace/steps/group.h"
#include "tests/support/testing.h"

/* Returns how many of the whole line's events the folded one lacks. */
static size_t compare_lines(const Trace *whole, const Line *whole_line, const Trace *folded,
                            const Line *folded_line)
{
    uint32_t next = folded_line->first;
    size_t left_out = 0;
    LINE_EACH(event, whole, whole_line) {
        const Event *kept = &folded->events[next];
        if (next < folded_line->end && kept->offset == event->offset) {
            assert_int_equal(kept->duration_ps, event->duration_ps);
            assert_int_equal(kept->group, event->group);
            assert_int_equal(kept->flags, event->flags);
            next++;
            continue;
        }
        EventMeaning meaning = whole->type_infos[event->type].meaning;
        assert_true(meaning == MEANING_OP_END || meaning == MEANING_REGION_STOP);
        left_out++;
    }
    assert_int_equal(next, folded_line->end);
    return left_out;
}

static void check(const char *path)
{
    g_autoptr(GBytes) contents = importers_open(path, NULL);
    g_autoptr(Trace) whole = trace_open(path, NULL);
    g_autoptr(Trace) folded = trace_read(contents, 1, NULL);
    grouping_free(trace_group(whole));
    grouping_free(trace_group(folded));
    size_t left_out = 0;
    for (size_t p = 0; p < whole->planes.count; p++) {
        const Plane *a = &whole->planes.at[p], *b = &folded->planes.at[p];
        for (size_t i = 0; i < a->lines.count; i++)
            left_out += compare_lines(whole, &a->lines.at[i], folded, &b->lines.at[i]);
    }
    assert_true(left_out > 0);
    assert_int_equal(folded->event_count, whole->event_count);
}

TEST(xla_ops_keep_their_ends)
{
    check(FIXTURES "/ops/dot_then_sine.xplane.pb");
    check(FIXTURES "/ops/scan.xplane.pb");
}

TEST(tasks_of_a_thread_pool_keep_their_ends)
{
    check(FIXTURES "/ops/slow_map.xplane.pb");
    check(FIXTURES "/ops/tf_recompiles.xplane.pb");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(xla_ops_keep_their_ends),
        cmocka_unit_test(tasks_of_a_thread_pool_keep_their_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
