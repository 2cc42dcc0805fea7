#include "tests/support/testing.h"

#include "merge/hlo/memory.h"
#include "tests/support/hlo_builder.h"

/* Without padding, the values take 40, 100, 200, 400 and, for the tuple's two pointers, 16. */
#define PROGRAM                                                                                    \
    "main:\nx = f32[10] parameter()\na = f32[25] pad(x)\nb = f32[50] pad(a)\n"                     \
    "c = f32[100] pad(b)\nt = (f32[25],f32[50]) tuple(a, b)"

/* The parts of a BufferAssignmentProto. */
#define BUFFER(id, size, name) " 1{1:" #id " 2:" #size " 3{2:'" #name "'}}"
#define ALLOCATION(size, fields) " 3{2:" #size " " fields "}"
#define HOLDS(id) " 9{1:" #id "}"
#define PARAMETER " 5:1"
#define OUTPUT " 7:1"
#define CONSTANT " 12:1"
#define THREAD_LOCAL " 3:1"
#define SPACE_1 " 8:1"
#define TRACE(events) " 4{" events "}"
#define TAKE(id) " 1{1:0 2:" #id "}"
#define FREE(id) " 1{1:1 2:" #id "}"
#define SHARE(id, owner) " 1{1:2 2:" #id " 5:" #owner "}"

#define BUFFERS BUFFER(1, 64, x) BUFFER(2, 128, a) BUFFER(3, 256, b) BUFFER(4, 512, c)
#define ONE_HEAP BUFFERS ALLOCATION(64, PARAMETER HOLDS(1)) ALLOCATION(1024, HEAP)
#define HEAP HOLDS(2) HOLDS(3) HOLDS(4)

static HloModule *module_with(Arena *arena, const char *assignment)
{
    Wire proto = encode_hlo(arena, PROGRAM, "", arena_printf(arena, "3{%s}", assignment));
    HloModule *module = hlo_module_read(proto, HLO_WHOLE, NULL);
    assert_non_null(module);
    return module;
}

static HloMemory replay(const HloModule *module, int64_t space, const char *expected_curve)
{
    HloMemory memory;
    assert_true(hlo_memory_replay(module, space, &memory, NULL));
    g_autoptr(GString) curve = g_string_new("");
    for (size_t i = 0; i <= memory.trace.event_count; i++)
        hlo_print_int(g_string_append(curve, " "), memory.curve[i].padded);
    assert_string_equal(curve->str + 1, expected_curve);
    return memory;
}

static void assert_lifetime(HloLifetime lifetime, const char *name, size_t start, size_t end)
{
    assert_string_equal(lifetime.buffer->instruction->name, name);
    assert_int_equal(lifetime.start, start);
    assert_int_equal(lifetime.end, end);
}

TEST(the_peak_is_what_lives_at_once)
{
    g_autoptr(HloModule) module =
        module_with(*state, ONE_HEAP TRACE(TAKE(2) TAKE(3) FREE(2) TAKE(4) FREE(3)));
    HloMemory memory = replay(module, HLO_MAIN_MEMORY, "64 192 448 320 832 576");
    assert_int_equal(memory.peak.padded, 64 + 256 + 512);
    assert_int_equal(memory.peak.unpadded, 64 + 200 + 400);
    assert_int_equal(memory.peak_position, 3);
    assert_int_equal(memory.unreplayed, 0);
    assert_int_equal(memory.lifetime_count, 3);
    assert_lifetime(memory.lifetimes[0], "a", 0, 2);
    assert_lifetime(memory.lifetimes[1], "b", 1, 4);
    assert_lifetime(memory.lifetimes[2], "c", 3, 5);

    int64_t peak;
    assert_true(hlo_memory_peak(module, &peak, NULL));
    assert_int_equal(peak, 832);
}

TEST(shared_memory_counts_once_until_its_last_user_is_freed)
{
    g_autoptr(HloModule) module = module_with(
        *state, ONE_HEAP TRACE(TAKE(4) SHARE(3, 4) FREE(4) SHARE(2, 3) FREE(3) FREE(2)));
    HloMemory memory = replay(module, HLO_MAIN_MEMORY, "64 576 576 576 576 576 64");
    assert_int_equal(memory.lifetime_count, 1);
    assert_lifetime(memory.lifetimes[0], "c", 0, 5);
}

TEST(sharing_freed_memory_takes_it_again_at_its_first_size)
{
    g_autoptr(HloModule) module =
        module_with(*state, ONE_HEAP TRACE(TAKE(4) FREE(4) SHARE(3, 4) FREE(3)));
    HloMemory memory = replay(module, HLO_MAIN_MEMORY, "64 576 64 576 64");
    assert_int_equal(memory.peak_position, 0);
    assert_lifetime(memory.lifetimes[1], "b", 2, 3);
}

TEST(parameters_outputs_and_constants_count_throughout_and_stacks_never)
{
    g_autoptr(HloModule) module = module_with(
        *state, BUFFERS ALLOCATION(64, PARAMETER HOLDS(1)) ALLOCATION(128, CONSTANT HOLDS(2))
                    ALLOCATION(256, THREAD_LOCAL HOLDS(3)) ALLOCATION(512, OUTPUT HOLDS(4))
                        TRACE(TAKE(4) FREE(4)));
    assert_int_equal(replay(module, HLO_MAIN_MEMORY, "704").unreplayed, 0);
}

TEST(each_space_replays_its_largest_heap_and_counts_the_rest_apart)
{
    g_autoptr(HloModule) module =
        module_with(*state, BUFFERS ALLOCATION(256, HOLDS(3)) ALLOCATION(128, HOLDS(2))
                                ALLOCATION(512, SPACE_1 HOLDS(4)) TRACE(TAKE(3) FREE(3))
                                    TRACE(TAKE(2)) TRACE(TAKE(4)));
    assert_int_equal(replay(module, HLO_MAIN_MEMORY, "0 256 0").unreplayed, 128);
    assert_int_equal(replay(module, 1, "0 512").unreplayed, 0);
    replay(module, 5, "0");
}

TEST(a_buffer_is_found_by_id_and_by_its_place_in_a_tuple)
{
    g_autoptr(HloModule) module = module_with(*state, "1{1:1 2:32 3{4:6}} 1{1:2 2:256 3{4:6 3:1}}");
    HloAssignment assignment;
    assert_true(hlo_assignment_read(module, &assignment, NULL));
    assert_string_equal(assignment.buffers[0].instruction->name, "t");
    assert_int_equal(assignment.buffers[0].unpadded_size, 16);
    assert_int_equal(assignment.buffers[1].unpadded_size, 200);
}

TEST(a_damaged_plan_is_refused)
{
    static const char *const cases[][2] = {
        {"", "without its buffer assignment"},
        {ONE_HEAP TRACE(TAKE(2) FREE(2) FREE(2)), "buffer 2 is freed while not in use"},
        {ONE_HEAP TRACE(TAKE(9)), "buffer 9 is used but never defined"},
        {ONE_HEAP TRACE("1{1:3 2:2}"), "unknown kind 3"},
        {BUFFER(1, 8, nonesuch), "a value that the module lacks"},
        {BUFFER(1, -8, x), "impossible size"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(HloModule) module = module_with(*state, cases[i][0]);
        g_autoptr(GError) error = NULL;
        assert_false(hlo_memory_peak(module, &(int64_t){0}, &error));
        assert_contains(error->message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_peak_is_what_lives_at_once),
        ARENA_TEST(shared_memory_counts_once_until_its_last_user_is_freed),
        ARENA_TEST(sharing_freed_memory_takes_it_again_at_its_first_size),
        ARENA_TEST(parameters_outputs_and_constants_count_throughout_and_stacks_never),
        ARENA_TEST(each_space_replays_its_largest_heap_and_counts_the_rest_apart),
        ARENA_TEST(a_buffer_is_found_by_id_and_by_its_place_in_a_tuple),
        ARENA_TEST(a_damaged_plan_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
