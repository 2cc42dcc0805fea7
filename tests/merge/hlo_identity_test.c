#include "tests/support/testing.h"

#include "merge/hlo/identity.h"
#include "tests/support/hlo_builder.h"

#define INPUTS "main:\nx = f32[4] parameter()\nw = f32[4] parameter()\n"
#define PROGRAM INPUTS "y = f32[4] subtract(x, w)"
/* A map from computations to sequences, in two orders. */
#define SCHEDULE " 7{1{1:1 2{1:2}} 1{1:5 2{1:6}}}"
#define REORDERED " 7{1{1:5 2{1:6}} 1{1:1 2{1:2}}}"

static uint64_t fingerprint(Arena *arena, const char *program, const char *module_fields)
{
    return hlo_proto_fingerprint(encode_hlo(arena, program, module_fields, ""));
}

TEST(the_name_and_the_id_are_read)
{
    Wire proto = encode_fields(*state, "1{1:'jit_step' 2:'main' 5:17}");
    assert_int_equal(wire_size(hlo_proto_name(proto)), 8);
    assert_memory_equal(hlo_proto_name(proto).at, "jit_step", 8);
    assert_int_equal(hlo_proto_id(proto), 17);
    proto.end--;
    assert_int_equal(wire_size(hlo_proto_name(proto)), 0);
}

TEST(two_compilations_of_a_program_have_one_fingerprint)
{
    uint64_t plain = fingerprint(*state, PROGRAM, SCHEDULE);
    assert_int_equal(fingerprint(*state, PROGRAM, "5:99" REORDERED), plain);
    assert_int_equal(fingerprint(*state, PROGRAM " 7{3:'train.py' 4:12}", ""), plain);
    assert_int_equal(fingerprint(*state, PROGRAM " 43:'tuned' 99{2:1}", ""), plain);
    assert_int_equal(fingerprint(*state, PROGRAM " 68{1{1:'key' 2:'value'}}", ""), plain);
}

TEST(different_programs_have_different_fingerprints)
{
    static const char *const programs[] = {
        PROGRAM,
        INPUTS "y = f32[4] subtract(w, x)",
        INPUTS "y = f32[4] add(x, w)",
        INPUTS "y = bf16[4] subtract(x, w)",
        PROGRAM "\nz = f32[4] negate(y)",
        PROGRAM "\nz = f32[4] all-gather(y) 49{1:0 1:1} 49{1:2 1:3}",
        PROGRAM "\nz = f32[4] all-gather(y) 49{1:0 1:2} 49{1:1 1:3}",
        "body:\np = f32[] constant()\n" PROGRAM,
        "body:\np = s32[] constant()\n" PROGRAM,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(fingerprint(*state, programs[i], ""),
                                 fingerprint(*state, programs[j], ""));
}

TEST(only_the_schedule_may_differ_between_equal_protos)
{
    Wire a = encode_hlo(*state, PROGRAM, SCHEDULE " 5:1", "3{1{2:64}}");
    Wire b = encode_hlo(*state, PROGRAM, REORDERED " 5:1", "3{1{2:64}}");
    assert_true(hlo_protos_equal_but_for_schedule(a, b));
    assert_false(hlo_protos_equal_but_for_schedule(a, (Wire){b.at, b.end - 1}));

    /* The two entries are the only bytes that may change. */
    Wire entries = encode_fields(*state, "1{1:1 2{1:2}} 1{1:5 2{1:6}}");
    const uint8_t *start = memmem(a.at, wire_size(a), entries.at, wire_size(entries));
    for (const uint8_t *at = a.at; at < a.end; at++) {
        uint8_t *copy = arena_copy(*state, a.at, wire_size(a));
        copy[at - a.at] ^= 1;
        assert_int_equal(hlo_protos_equal_but_for_schedule(a, wire_over(copy, wire_size(a))),
                         at >= start && at < start + wire_size(entries));
    }
}

TEST(without_a_schedule_every_byte_counts)
{
    Wire a = encode_hlo(*state, PROGRAM, "5:1", "");
    assert_true(hlo_protos_equal_but_for_schedule(a, encode_hlo(*state, PROGRAM, "5:1", "")));
    assert_false(hlo_protos_equal_but_for_schedule(a, encode_hlo(*state, PROGRAM, "5:2", "")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_name_and_the_id_are_read),
        ARENA_TEST(two_compilations_of_a_program_have_one_fingerprint),
        ARENA_TEST(different_programs_have_different_fingerprints),
        ARENA_TEST(only_the_schedule_may_differ_between_equal_protos),
        ARENA_TEST(without_a_schedule_every_byte_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
