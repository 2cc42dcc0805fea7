#include "tests/support/testing.h"

#include "merge/dialect/dialect.h"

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
        OpName op = dialects_parse_op(arena, cases[i].text);
        assert_int_equal(op.kind, cases[i].expected.kind);
        assert_string_equal(op.name, cases[i].expected.name);
        assert_string_equal(op.type, cases[i].expected.type);
    }
}

TEST(names_of_every_dialect_have_their_meaning)
{
    static const struct {
        char *name;
        EventMeaning expected;
    } cases[] = {
        {"TraceContext", MEANING_STEP},
        {"TraceContext 2", MEANING_STEP_NAME},
        {"train::step", MEANING_STEP_NAME},
        {"train/dense", MEANING_PLAIN},
        {"train:MatMul", MEANING_PLAIN},
        {"PjitFunction(step)", MEANING_JIT_CALL},
        {"IteratorGetNextOp::DoCompute", MEANING_INPUT_WAIT},
        {"Iterator::Root::Map", MEANING_ITERATOR},
        {"ParallelMapProduce", MEANING_BUFFER_PRODUCE},
        {"PrefetchConsume", MEANING_BUFFER_CONSUME},
        {"feed:InfeedEnqueueTuple", MEANING_INFEED},
        {"ExecutorState::Process", MEANING_EXECUTOR},
        {"ThunkExecutor::Execute", MEANING_RUNTIME},
        {"Loop", MEANING_RUNTIME},
        {"LoopCond", MEANING_PLAIN},
        {"", MEANING_PLAIN},
    };
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        OpName op = dialects_parse_op(arena, cases[i].name);
        assert_int_equal(dialects_meaning(cases[i].name, &op), cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_split_into_op_and_type),
        cmocka_unit_test(names_of_every_dialect_have_their_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
