#include "tests/support/testing.h"

#include "merge/trace/op_name.h"

TEST(names_split_into_op_and_type)
{
    static const struct {
        char *text;
        OpName expected;
    } cases[] = {
        {"dense/MatMul_1:MatMul", {OP_TENSORFLOW, "dense/MatMul_1", "MatMul"}},
        {"dense/MatMul_1:", {OP_TENSORFLOW, "dense/MatMul_1", "MatMul"}},
        {"jit(f)/reduce_sum:", {OP_JAX, "jit(f)/reduce_sum", "reduce_sum"}},
        {"jit(f)/dot:dot_general[precision=None]", {OP_JAX, "jit(f)/dot", "dot_general"}},
        {"Iterator::Root::Map", {OP_DATASET, "Iterator::Root::Map", "Dataset"}},
        {"MEMCPYHtoD async", {OP_COPY_TO_DEVICE, "MEMCPYHtoD async", "MemcpyHToD"}},
        {"MemcpyD2H", {OP_COPY_TO_HOST, "MemcpyD2H", "MemcpyDToH"}},
        {"ExecutorState::Process", {OP_NONE, "ExecutorState::Process", ""}},
        {"end: dot.1", {OP_NONE, "end: dot.1", ""}},
        {"", {OP_NONE, "", ""}},
    };
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        OpName op = op_name_parse(arena, cases[i].text);
        assert_int_equal(op.kind, cases[i].expected.kind);
        assert_string_equal(op.name, cases[i].expected.name);
        assert_string_equal(op.type, cases[i].expected.type);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_split_into_op_and_type)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
