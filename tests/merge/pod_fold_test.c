#include "tests/support/testing.h"

#include "proto/message.h"
#include "tests/support/pod_builder.h"

static Share last_share(const Shares *shares)
{
    Share last = {0};
    SHARES_EACH(share, shares)
        last = *share;
    return last;
}

static void add_op(Arena *arena, TestTrace *trace, char *name, uint64_t program, uint32_t calls,
                   uint64_t each_ps)
{
    Xprof__OpMetricsDb *table = trace->summary->device_ops;
    Xprof__OpMetrics *op = MESSAGE_ADD(arena, table, metrics_db, xprof__op_metrics);
    op->name = name;
    op->hlo_module_id = program;
    op->occurrences = calls;
    op->min_time_ps = each_ps;
    op->time_ps = op->self_time_ps = calls * each_ps;
    table->total_op_time_ps += op->time_ps;
}

static void add_kernel(Arena *arena, TestTrace *trace, char *name, uint32_t registers, uint64_t ns)
{
    Xprof__KernelReport *kernel = MESSAGE_ADD(arena, trace->summary, kernels, xprof__kernel_report);
    static uint32_t dimensions[] = {1, 1, 1};
    kernel->grid_dim = kernel->block_dim = dimensions;
    kernel->n_grid_dim = kernel->n_block_dim = G_N_ELEMENTS(dimensions);
    kernel->name = name;
    kernel->registers_per_thread = registers;
    kernel->occurrences = 1;
    kernel->total_duration_ns = kernel->min_duration_ns = kernel->max_duration_ns = ns;
}

static void add_module(Arena *arena, TestTrace *trace, char *name, uint64_t id, int64_t peak)
{
    Podprof__Module *module = MESSAGE_ADD(arena, trace->summary, modules, podprof__module);
    module->name = name;
    module->program_id = id;
    module->peak_memory_bytes = peak;
}

static void add_calls(Arena *arena, TestTrace *trace, Xprof__TfFunctionExecutionMode mode,
                      uint64_t time_ps, int64_t tracings)
{
    Podprof__FunctionCalls *calls =
        MESSAGE_ADD(arena, trace->summary, functions, podprof__function_calls);
    calls->name = "train";
    calls->mode = mode;
    calls->count = 1;
    calls->self_time_ps = time_ps;
    calls->tracing_count = tracings;
}

TEST(an_op_of_one_program_has_one_row_that_keeps_each_hosts_share)
{
    TestTrace *traces = test_traces(*state, HOSTS({0}, {0}, {0}));
    add_op(*state, &traces[0], "dot", 1, 2, 50);
    add_op(*state, &traces[1], "dot", 2, 1, 7);
    add_op(*state, &traces[2], "dot", 1, 3, 40);
    g_autoptr(Pod) pod = test_pod(*state, traces, 3);
    assert_int_equal(pod->device_ops.totals.total_op_time_ps, 227);
    assert_int_equal(pod->device_ops.ops.count, 2);
    const PodOp *row = &pod->device_ops.ops.at[0];
    assert_int_equal(row->metrics->occurrences, 5);
    assert_int_equal(row->metrics->self_time_ps, 220);
    assert_int_equal(row->metrics->min_time_ps, 40);
    assert_int_equal(row->shares.count, 2);
    assert_int_equal(last_share(&row->shares).trace, 2);
    assert_int_equal(last_share(&row->shares).self_time_ps, 120);
}

TEST(kernels_join_by_launch_shape_and_sort_by_their_sum)
{
    TestTrace *traces = test_traces(*state, HOSTS({0}, {0}));
    add_kernel(*state, &traces[0], "gemm", 64, 50);
    add_kernel(*state, &traces[0], "gemm", 32, 40);
    add_kernel(*state, &traces[1], "gemm", 32, 30);
    g_autoptr(Pod) pod = test_pod(*state, traces, 2);
    assert_int_equal(pod->kernels.count, 2);
    const Xprof__KernelReport *first = pod->kernels.at[0].report;
    assert_int_equal(first->occurrences, 2);
    assert_int_equal(first->total_duration_ns, 70);
    assert_int_equal(first->min_duration_ns, 30);
    assert_int_equal(first->max_duration_ns, 40);
    assert_int_equal(last_share(&pod->kernels.at[0].shares).self_time_ps, 30000);
}

TEST(a_module_is_known_by_name_and_id_and_has_its_highest_peak)
{
    TestTrace *traces = test_traces(*state, HOSTS({0}, {0}, {0}));
    add_module(*state, &traces[0], "train", 1, 200);
    add_module(*state, &traces[1], "train", 1, 300);
    add_module(*state, &traces[1], "train", 2, 900);
    add_module(*state, &traces[2], "evaluate", 1, 900);
    add_module(*state, &traces[2], "train", 1, 100);
    g_autoptr(Pod) pod = test_pod(*state, traces, 3);
    assert_int_equal(pod->modules.count, 3);
    assert_int_equal(pod->modules.at[0]->peak_memory_bytes, 300);
}

TEST(a_functions_time_adds_up_over_hosts_but_its_tracings_do_not)
{
    TestTrace *traces = test_traces(*state, HOSTS({0}, {0}));
    add_calls(*state, &traces[0], XPROF__TF_FUNCTION_EXECUTION_MODE__TRACED_MODE, 10, 3);
    add_calls(*state, &traces[1], XPROF__TF_FUNCTION_EXECUTION_MODE__TRACED_MODE, 15, 2);
    add_calls(*state, &traces[1], XPROF__TF_FUNCTION_EXECUTION_MODE__NOT_TRACED_MODE, 75, 2);
    g_autoptr(Pod) pod = test_pod(*state, traces, 2);
    const Xprof__TfFunctionDb *functions = pod_tf_functions(pod, *state);
    assert_int_equal(functions->n_tf_functions, 1);
    assert_int_equal(functions->tf_functions[0]->value->total_tracing_count, 3);
    assert_true(functions->tf_functions[0]->value->expensive_call_percent == 25);
}

TEST(a_trace_that_is_not_the_manifests_is_named)
{
    TestTrace *traces = test_traces(*state, HOSTS({0, 2}, {0, 2}));
    Podprof__TraceRecord *record = MESSAGE_NEW(*state, podprof__trace_record);
    record->checksum = "f0000000000000ab";
    traces[0].input.record = traces[1].input.record = record;
    traces[0].summary->trace_checksum = UINT64_C(0xf0000000000000ab);
    traces[1].summary->trace_checksum = 0xab;
    g_autoptr(Pod) pod = test_pod(*state, traces, 2);
    assert_int_equal(pod->warnings.count, 1);
    assert_contains(pod->warnings.at[0], "host1: it is not the trace that the manifest lists");
    assert_null(strstr(pod->warnings.at[0], "host0"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(an_op_of_one_program_has_one_row_that_keeps_each_hosts_share),
        ARENA_TEST(kernels_join_by_launch_shape_and_sort_by_their_sum),
        ARENA_TEST(a_module_is_known_by_name_and_id_and_has_its_highest_peak),
        ARENA_TEST(a_functions_time_adds_up_over_hosts_but_its_tracings_do_not),
        ARENA_TEST(a_trace_that_is_not_the_manifests_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
